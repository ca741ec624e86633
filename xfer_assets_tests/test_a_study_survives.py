"""Kills, a full disk and rivals. Each process is a fork of this one, which has the libraries loaded."""

import multiprocessing
import os
import random
import resource
import shutil
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import psutil
import pytest
import torch
from click.testing import CliRunner

from xfer_assets.asr import resuming
from xfer_assets.asr.descent import Descent
from xfer_assets.asr.lanes import claim_device
from xfer_assets.cli import main
from xfer_assets.digests import file_digest
from xfer_assets.store import Store
from xfer_assets_tests.making import xfer

FORK = multiprocessing.get_context("fork")
pytestmark = [
    pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="forks after PyTorch has run"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


@pytest.fixture
def fresh(study, home, monkeypatch):
    """The study with an empty store, and a checkpoint at every step."""
    for path in home.iterdir():
        if path.name != "cache" and path.is_dir():
            shutil.rmtree(path)
    monkeypatch.setattr(resuming.Checkpoint, "is_due", True)
    return study


def start(study, before=lambda: None):
    def run():
        before()
        main(["run", str(study)])

    (process := FORK.Process(target=run)).start()
    return process


def assert_as_if_uninterrupted(study, home, first_run):
    def weights(store):
        return {path.parts[-3]: file_digest(path) for path in store.glob("artifacts/model/*/model/*.safetensors")}

    assert xfer("run", study)["results"] == first_run[2]["results"]
    assert weights(home) == weights(first_run[0] / "home") and not list(home.glob("checkpoints/*"))
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        assert all(run.is_finished for run in instance.get_runs())
        assert len(instance.get_materialized_partitions(dg.AssetKey(["trial", "scores"]))) == 4


def test_sigkill_at_twenty_seeded_moments(fresh, home, first_run):
    def die_at(moment):
        """At this write, counted from the first new partition that the process completes, or after a checkpoint."""
        seen = {"partitions": 0, "writes": 0}

        def watch(event, arguments):
            seen["partitions"] += (
                event == "os.rename" and "/partitions/" in str(arguments[1]) and not Path(arguments[1]).exists()
            )
            is_write = event in ("os.rename", "os.remove", "sqlite3.connect") or (
                event == "open" and "w" in str(arguments[1])
            )
            seen["writes"] += bool(seen["partitions"] and is_write)
            seen["writes"] += (
                moment * (moment % 3 > 0 and event == "os.remove" and "/checkpoints/" in str(arguments[0])) * 2
            )
            if is_write and seen["writes"] > moment:
                os.kill(os.getpid(), signal.SIGKILL)

        return lambda: sys.addaudithook(watch)

    moments, reached, mid_training = random.Random(0), set(), 0
    for _ in range(20):
        (process := start(fresh, die_at(moments.randrange(45)))).join()
        assert process.exitcode == -signal.SIGKILL
        reached.add(len(Store().records("trial")))
        mid_training += any(home.glob("checkpoints/*/checkpoint.pt"))
    assert len(reached) > 10 and mid_training > 2
    assert_as_if_uninterrupted(fresh, home, first_run)


def test_writes_that_fail_as_on_a_full_disk(fresh, home, first_run, capfd):
    for limit in (10**4, 2 * 10**6, 5 * 10**6):
        (process := start(fresh, lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))).join()
        assert process.exitcode == 1 and "Traceback" not in capfd.readouterr().err
    assert_as_if_uninterrupted(fresh, home, first_run)


def test_a_run_whose_failure_was_not_recorded_is_failed_by_the_next(study, home, monkeypatch):
    def begin_only(*_, instance, tags, **__):
        instance.add_run(dg.DagsterRun("job", tags=tags, status=dg.DagsterRunStatus.STARTED))
        raise OSError("input/output error")

    shutil.rmtree(home / "artifacts" / "report")
    with monkeypatch.context() as patch:
        patch.setattr(dg, "materialize", begin_only)
        assert CliRunner().invoke(main, ["run", str(study)]).exit_code == 1
    xfer("run", study)
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        assert {run.status.name for run in instance.get_runs()} == {"SUCCESS", "FAILURE"}


def test_two_runs_at_once_share_the_work(fresh, home, first_run, monkeypatch, tmp_path):
    from xfer_assets.asr import training

    def logged(*arguments, train=training.train):
        with (tmp_path / "log").open("a", buffering=1) as log:
            print("begin", file=log)
            outcome = train(*arguments)
            print("end", file=log)
        return outcome

    monkeypatch.setattr(training, "train", logged)
    for process in [start(fresh), start(fresh)]:
        process.join()
        assert process.exitcode == 0
    assert (tmp_path / "log").read_text().split() == ["begin", "end"] * 3
    assert_as_if_uninterrupted(fresh, home, first_run)


def test_each_gpu_takes_one_job_and_a_killed_job_frees_its_own(tmp_path, monkeypatch):
    taken = FORK.SimpleQueue()
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: SimpleNamespace(uuid=f"gpu{index}"))
    monkeypatch.setattr(torch.cuda, "set_device", taken.put)

    def job():
        with claim_device(tmp_path):
            time.sleep(60)

    jobs = [FORK.Process(target=job, daemon=True) for _ in range(3)]
    try:
        assert [each.start() or taken.get() for each in jobs[:2]] == [0, 1]
        jobs[2].start()
        time.sleep(0.5)
        assert taken.empty()
        jobs[1].kill()
        assert taken.get() == 1
    finally:
        for each in jobs:
            each.kill()


@pytest.fixture
def two_lanes(monkeypatch):
    """Of one thread each, which is what the first run had."""
    monkeypatch.setattr("xfer_assets.defs.side_by_side.cores_to_share", lambda: 2)
    monkeypatch.setattr("xfer_assets.study.estimate.Estimator.operations", lambda _, step: 1e15 * step.trains)


def once(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def helper_of(process):
    def helpers():
        return [child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())]

    return once(helpers)[0]


def test_models_side_by_side_are_those_made_in_turn(fresh, two_lanes, home, first_run, monkeypatch):
    from xfer_assets.asr import training

    def after_the_helpers(*arguments, train=training.train):
        """Called with its lane claimed, so the helper's training can only be beside it."""
        once(lambda: list(home.glob("artifacts/model/*[!l]/manifest.json")))
        return train(*arguments)

    monkeypatch.setattr(training, "train", after_the_helpers)
    assert xfer("run", fresh)["trained"] == 3
    assert not multiprocessing.active_children() and not list(home.glob("locks/processes/*"))
    assert_as_if_uninterrupted(fresh, home, first_run)


def test_a_helper_ends_with_its_run_and_a_run_outlives_its_helper(fresh, two_lanes, home, first_run, monkeypatch):
    helper = helper_of(
        process := start(fresh, lambda: monkeypatch.setattr(Descent, "take_step", lambda _: signal.pause()))
    )
    once(lambda: len(list(home.glob("locks/processes/*"))) == 2)
    process.kill()
    once(lambda: not helper.is_running() or helper.status() == psutil.STATUS_ZOMBIE)
    assert not list(home.glob("artifacts/model/*[!l]/manifest.json"))
    helper_of(process := start(fresh)).kill()
    process.join(120)
    assert process.exitcode == 0
    assert_as_if_uninterrupted(fresh, home, first_run)
