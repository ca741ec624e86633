import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock, Timeout
from hypothesis import given
from hypothesis import strategies as st

from xfer_assets.asr import lanes
from xfer_assets.asr.lanes import Lane, claim_device, in_lane, lanes_that_fit
from xfer_assets.study.estimate import Costly
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan
from xfer_assets.study.waves import MIN_OPERATIONS, Job, in_levels, next_wave
from xfer_assets_tests.making import write_study


def schedule(sizes, cores, max_lanes, interrupted=False):
    """Each job's lanes. With `interrupted`, a run is killed whenever the last job of a wave has ended."""
    with tempfile.TemporaryDirectory() as folder:
        jobs, found = [Job(at, size * MIN_OPERATIONS, Path(folder, str(at))) for at, size in enumerate(sizes)], {}
        while jobs:
            wave, width = next_wave(jobs, cores, max_lanes)
            assert 1 <= len(wave) <= width <= max_lanes
            found |= {job.step: width for job in (wave[-1:] if interrupted else wave)}
            jobs = [replace(job) for job in jobs if job.step not in found]
    return [found[at] for at in range(len(sizes))]


@pytest.mark.parametrize(
    ("sizes", "cores", "max_lanes", "expected"),
    [
        ([9, 9, 9], 2, 2, [2, 2, 1]),
        ([9, 70, 8], 2, 2, [2, 1, 2]),
        ([0.1] * 2, 2, 2, [1, 1]),
        ([0.1] * 4, 2, 2, [2, 2, 1, 1]),
        ([9] * 4, 16, 3, [3, 3, 3, 1]),
        ([9] * 4, 16, 8, [4] * 4),
        ([9] * 2, 16, 1, [1, 1]),
    ],
)
def test_only_jobs_of_like_size_share_the_cores(sizes, cores, max_lanes, expected):
    assert schedule(sizes, cores, max_lanes) == expected


@given(st.lists(st.sampled_from([0.1, 2, 3, 4, 30]), min_size=1, max_size=12), st.integers(1, 16), st.integers(1, 8))
def test_interruptions_change_no_jobs_threads(sizes, cores, max_lanes):
    limits = cores, min(cores, max_lanes)
    assert schedule(sizes, *limits, interrupted=True) == schedule(sizes, *limits)


def test_a_level_waits_for_no_model_of_its_own(tmp_path):
    experiments = [
        {"sources": ["swh", ["swh", "lin"]], "control": True},
        {"sources": ["swh", "lin"], "search": "halving"},
    ]
    for language in "kin", "swh", "lin":
        (tmp_path / language).mkdir()
    steps = Plan(
        load_study(
            write_study(tmp_path, experiments=[{"name": f"e{at}"} | each for at, each in enumerate(experiments)])
        )
    ).steps_to_run
    done = set()
    for level in in_levels(steps):
        for step in level:
            assert done >= set(step.parents)
            done |= set() if isinstance(step, Costly) else {step}
        done |= set(level)
    assert done == set(steps) and sum(step.trains for step in in_levels(steps)[0]) == 4


def test_lanes_exclude_a_whole_job_and_not_each_other(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)

    def held(lane):
        names = set()
        with in_lane(lane), claim_device(tmp_path):
            for path in tmp_path.iterdir():
                try:
                    with FileLock(path, timeout=0):
                        pass
                except Timeout:
                    names.add(path.name)
        return names

    thirds = [held(Lane(place, 3, 1)) for place in range(3)]
    assert all(thirds) and sorted(name for third in thirds for name in third) == sorted(held(Lane(0, 1, 1)))


@pytest.mark.parametrize(
    ("line", "file"), [("0::/job/step", "job/memory.max"), ("4:memory:/job/step", "memory/job/memory.limit_in_bytes")]
)
def test_a_containers_limit_bounds_the_lanes(line, file, tmp_path, monkeypatch):
    monkeypatch.setattr(lanes, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(lanes, "OWN_GROUPS", tmp_path / "own")
    (tmp_path / "own").write_text(line)
    (tmp_path / "memory.max").write_text("max\n")
    assert lanes_that_fit(100) == lanes.MAX_LANES
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text("650\n")
    assert [lanes_that_fit(peak) for peak in (100, 1000)] == [3, 1]
