"""Bringing a study up to date by materializing its outdated partitions, parents first."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from xfer_assets.defs.launching import Attempt, Launcher
from xfer_assets.defs.liveness import sign_off
from xfer_assets.errors import XferError
from xfer_assets.progress import progress_bar, report_progress
from xfer_assets.steps.step import Step
from xfer_assets.store import Artifact, Store
from xfer_assets.study.estimate import Costly, Estimator
from xfer_assets.study.feasibility import require_feasible
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.plan import Plan, phase_of
from xfer_assets.study.waves import Job, in_levels

if TYPE_CHECKING:
    from xfer_assets.defs.side_by_side import SideBySide


@dataclass
class Outcome:
    artifacts: dict[Step, Artifact]
    materialized: list[Step] = field(default_factory=list)
    trained: list[Step] = field(default_factory=list)
    failures: dict[Step, str] = field(default_factory=dict)

    def require_success(self) -> None:
        if self.failures:
            raise XferError("\n".join(f"{step.label}: {error}" for step, error in self.failures.items()))


class _Run:
    def __init__(self, plan: Plan, steps: Sequence[Step], store: Store, may_train: bool, jobs: int | None) -> None:
        self._steps, self._store, self._may_train, self._jobs = steps, store, may_train, jobs
        self._freshness, self._launcher = Freshness(plan.study.name, store), Launcher(plan, store)
        self._estimator = Estimator(self._freshness.artifacts, store)
        self.outcome, self.cleanup = Outcome(self._freshness.artifacts), ExitStack()
        self.cleanup.callback(self._launcher.close)

    @cached_property
    def _cut_short(self) -> set[str | None]:
        return self._launcher.fail_dead_runs()

    def _is_due(self, step: Step) -> bool:
        # An error here will come again in the run, where it is recorded.
        with suppress(XferError):
            status = self._freshness.status(step)
            is_barred = status.is_waiting or (step.trains and not status.is_stored and not self._may_train)
            return not is_barred and (step.label in self._cut_short or bool(status.reason))
        return True

    def _note(self, step: Step, attempt: Attempt) -> None:
        if not (failure := attempt.failure):
            self._freshness.artifacts.pop(step, None)
            try:
                self._freshness.require(step)
            except XferError as error:
                failure = str(error)
        if failure:
            self.outcome.failures[step] = failure
            report_progress(f"{step.label} failed: {failure}")
            return
        report_progress(f"{step.label}: " + (f"{attempt.seconds:.1f} s" if attempt.was_built else "reused"))
        self.outcome.materialized.append(step)
        self.outcome.trained += [step] * (attempt.was_built and step.trains)

    @cached_property
    def _side_by_side(self) -> "SideBySide":
        from xfer_assets.defs.side_by_side import SideBySide

        # A process keeps the memory that it has once used, so the study's largest job sets the limit.
        peak = max(self._estimator.peak_bytes(step) for step in self._steps if isinstance(step, Costly))
        return SideBySide(self._launcher, peak, self._jobs, self.cleanup)

    def _build(self, due: Sequence[Costly]) -> Iterator[tuple[Step, Attempt]]:
        """What is stored, or is the twin of another step, takes no time and comes last."""
        jobs: dict[str, Job] = {}
        for step in due:
            fingerprint = self._freshness.fingerprints.get(step)
            if fingerprint and not self._store.find(step.kind, fingerprint):
                job = Job(step, self._estimator.operations(step), self._store.workspace(fingerprint))
                jobs.setdefault(fingerprint, job)
        if jobs:
            yield from self._side_by_side.run(list(jobs.values()))
        built = {job.step for job in jobs.values()}
        yield from ((step, self._launcher.attempt(step)) for step in due if step not in built)

    def update(self, phase: Sequence[Step]) -> None:
        untrained = set[Step]()
        for step in phase:
            with suppress(XferError):
                if self._may_train and step.trains and not self._freshness.status(step).is_stored:
                    untrained.add(step)
        with progress_bar("study", len(untrained), "model") as bar:
            for level in in_levels(phase):
                costly = []
                for step in filter(self._is_due, level):
                    if isinstance(step, Costly):
                        costly.append(step)
                    else:
                        self._note(step, self._launcher.attempt(step))
                for step, attempt in self._build(costly):
                    self._note(step, attempt)
                    bar.update(step in untrained)


def bring_up_to_date(
    plan: Plan, steps: Sequence[Step], store: Store, may_train: bool = True, jobs: int | None = None
) -> Outcome:
    """A partition that fails stops only what depends on it. `jobs` bounds how many are built side by side."""
    run = _Run(plan, steps, store, may_train, jobs)
    with run.cleanup:
        for _, group in groupby(steps, phase_of):
            run.update(phase := list(group))
            # The report's phase is the training itself, and adds no data to check.
            if plan.report in steps and plan.report not in phase:
                require_feasible(plan, run.outcome.artifacts)
    sign_off(store, not run.outcome.failures)
    return run.outcome
