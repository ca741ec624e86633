"""With the real web server and daemon, and a browser."""

import shutil
from itertools import pairwise

import dagster as dg
import pytest
from playwright.sync_api import sync_playwright

from xfer_assets.defs.instance import open_instance
from xfer_assets.store import Store
from xfer_assets_tests.making import EXPERIMENT, add_clips, artifact, speaker_in, write_study, xfer
from xfer_assets_tests.serving import graphql, program, ui, wait_for

QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SETTINGS = {
    "experiments": [EXPERIMENT | {"source_hours": "all", "target_hours": 0.002}],
    "new_data": {"action": "train", "quiet_seconds": 2},
}


@pytest.fixture(scope="module")
def served(tmp_path_factory, small_whisper, dbt_cache):
    """A study that was made by one click."""
    chromium, folder = program("chromium"), tmp_path_factory.mktemp("served")
    for language in ("kin", "swh"):
        add_clips(folder / language, range(40))
    shutil.copytree(small_whisper, folder / "model")
    shutil.copytree(dbt_cache, folder / "home" / "cache" / "dbt")
    study = write_study(folder, ["kin", "swh"], **SETTINGS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XFER_HOME", str(folder / "home"))
        with ui(study) as (port, _), open_instance(Store()) as instance:
            with sync_playwright() as driver:
                page = driver.chromium.launch(executable_path=chromium, args=QUIET_BROWSER).new_page()
                page.set_default_timeout(120_000)
                page.route(
                    lambda url: not url.startswith(("http://127.0.0.1", "blob:", "data:")), lambda route: route.abort()
                )
                page.goto(f"http://127.0.0.1:{port}/asset-groups")
                page.get_by_role("button", name="Materialize all").click()
                page.get_by_role("button", name="Launch backfill").click()
                (backfill,) = wait_for(instance.get_backfills)
                page.goto("about:blank")
                wait_for(lambda: instance.get_backfill(backfill.backfill_id).status.value != "REQUESTED")
                page.goto(f"http://127.0.0.1:{port}/runs/b/{backfill.backfill_id}")
                page.get_by_text("Completed").first.wait_for()
            yield study, port, instance


@pytest.fixture(autouse=True)
def home(served, monkeypatch):
    monkeypatch.setenv("XFER_HOME", str(served[0].parent / "home"))


def labels_after(change, served):
    """What the daemon materializes in answer to a change."""
    _, _, instance = served
    known, before = {run.run_id for run in instance.get_runs()}, artifact("report", None)
    change()

    def is_over():
        runs = instance.get_runs()
        has_reported = artifact("report", None) != before and all(run.is_finished for run in runs)
        return has_reported or any(run.is_failure for run in runs)

    wait_for(is_over)
    runs = [run for run in instance.get_runs() if run.run_id not in known]
    assert all(run.is_success for run in runs)
    return sorted(
        f"{run.tags['xfer/asset'].removeprefix('trial/')} {run.tags.get('dagster/partition', '')}".strip()
        for run in runs
    )


def test_materialize_all_completes_the_study(served):
    study, _, instance = served
    assert instance.get_backfills()[0].status.value == "COMPLETED_SUCCESS"
    assert xfer("plan", study)["outdated"] == 0
    trainings = [record for record in instance.get_run_records() if record.dagster_run.run_op_concurrency]
    spans = sorted((record.start_time, record.end_time) for record in trainings)
    assert len(spans) == 5 and all(first[1] <= second[0] for first, second in pairwise(spans))


def test_new_clips_of_a_source_lead_to_exactly_its_descendants(served):
    arm = "full/swh@all/0.002h/seed0"
    found = labels_after(lambda: add_clips(served[0].parent / "swh", [100], speaker_in("train", "swh")), served)
    own = ["corpus swh", "split swh", "auxiliary_model full/swh@all/seed0"]
    own += [f"{asset} {arm}" for asset in ("target_model", "transcripts", "scores")]
    assert found == sorted([*own, "evaluations", "marts", "comparisons", "report"])


def test_new_test_clips_are_decoded_and_nothing_is_trained(served):
    models = set(Store().artifacts.glob("model/*"))
    found = labels_after(lambda: add_clips(served[0].parent / "kin", [100], speaker_in("test")), served)
    assert (
        sum(label.startswith("transcripts") for label in found) == 2
        and set(Store().artifacts.glob("model/*")) == models
    )


def test_touching_a_file_or_moving_a_corpus_leads_to_nothing_and_an_edit_shows_after_a_reload(served):
    study, port, instance = served

    def noticed():
        (state,) = (
            each for each in instance.all_instigator_state() if each.instigator_name.endswith("notice_new_data")
        )
        return state.instigator_data.cursor

    runs, cursor = instance.get_runs_count(), noticed()
    (study.parent / "kin" / "clips" / "0.wav").touch()
    wait_for(lambda: noticed() != cursor)
    cursor = noticed()
    shutil.move(study.parent / "swh", study.parent / "moved")
    write_study(
        study.parent, ["kin", "swh"], **SETTINGS | {"experiments": [SETTINGS["experiments"][0] | {"seeds": [0, 7]}]}
    )
    study.write_text(study.read_text().replace("corpus: swh", "corpus: moved"))
    graphql(port, "mutation { reloadWorkspace { __typename } }")
    assert "full/baseline/0.002h/seed7" in str(graphql(port, "{ assetNodes { partitionKeys } }"))
    wait_for(lambda: noticed() != cursor)
    assert instance.get_runs_count() == runs and not instance.get_runs(
        dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])
    )
