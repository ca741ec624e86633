"""Which trainings and decodings share a processor's cores, side by side.

Threads gain less than in proportion, so several jobs on a few cores each end sooner than one after another on all. The
number of threads changes the rounding. It is therefore chosen from the jobs' sizes, and never from which ends first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from xfer_assets.steps.step import Step
from xfer_assets.store import read_json, write_json
from xfer_assets.study.estimate import Costly

# A job's speed grows as this power of its threads. It was 0.6 from one to two, and a higher one errs towards turns.
SCALING = 0.7
# Less work than this, some ten seconds on two cores, does not repay starting a process.
MIN_OPERATIONS = 2e12
# Any job also loads a model and stores a result.
FIXED_OPERATIONS = 4e11


@dataclass(frozen=True)
class Job:
    step: Step
    operations: float
    workspace: Path

    @property
    def _note(self) -> Path:
        return self.workspace / "wave.json"

    @cached_property
    def lanes(self) -> int | None:
        """Of the wave in which it began, if an earlier run was interrupted."""
        return (read_json(self._note) or {}).get("lanes")

    def begin(self, lanes: int) -> None:
        write_json(self._note, {"lanes": lanes})


def in_levels(steps: Sequence[Step]) -> list[list[Step]]:
    """Nothing waits for a costly step of its own level. Parents still come before their children."""
    level: dict[Step, int] = {}
    for step in steps:
        parents = (parent for parent in step.parents if parent in level)
        level[step] = max((level[parent] + isinstance(parent, Costly) for parent in parents), default=0)
    return [list(group) for _, group in groupby(sorted(steps, key=level.__getitem__), level.__getitem__)]


def _best_width(jobs: Sequence[Job], cores: int, max_lanes: int) -> int:
    """A wave lasts as long as its first and largest job."""
    work = [job.operations + FIXED_OPERATIONS for job in jobs]
    widths = range(1, min(len(work), max_lanes) + 1) if sum(work) >= MIN_OPERATIONS else [1]
    return max(widths, key=lambda width: sum(work[:width]) * (cores // width) ** SCALING)


def next_wave(jobs: Sequence[Job], cores: int, max_lanes: int) -> tuple[list[Job], int]:
    """The largest jobs, and into how many lanes they divide the cores. An interrupted wave is taken up as it was."""
    waiting = sorted(jobs, key=lambda job: (-(job.lanes or 0), -job.operations))
    if begun := waiting[0].lanes:
        lanes = min(begun, max_lanes)
        return [job for job in waiting[:lanes] if job.lanes == begun], lanes
    lanes = _best_width(waiting, cores, max_lanes)
    for job in waiting[:lanes] if lanes > 1 else ():
        job.begin(lanes)
    return waiting[:lanes], lanes
