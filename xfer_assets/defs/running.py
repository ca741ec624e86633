"""Bringing a study up to date by materializing its outdated partitions, in the plan's order."""

import io
import time
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from xfer_assets.defs.instance import open_instance
from xfer_assets.defs.liveness import PROCESS_TAG, ended_processes, fail_dead_runs, process_name, sign_off
from xfer_assets.defs.tags import label_in, run_tags
from xfer_assets.errors import Infeasible, XferError
from xfer_assets.progress import progress_bar, report_progress
from xfer_assets.steps.step import Step
from xfer_assets.store import Artifact, Store
from xfer_assets.study.feasibility import require_feasible
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.plan import Plan, phase_of

if TYPE_CHECKING:
    import dagster as dg

# The run's log is kept for the UI, and stays off the terminal.
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass
class Outcome:
    artifacts: dict[Step, Artifact]
    materialized: list[Step] = field(default_factory=list)
    trained: list[Step] = field(default_factory=list)
    failures: dict[Step, str] = field(default_factory=dict)

    def require_success(self) -> None:
        if self.failures:
            raise XferError("\n".join(f"{step.label}: {error}" for step, error in self.failures.items()))


@dataclass
class _Launcher:
    """Imports Dagster only once something is outdated."""

    plan: Plan
    store: Store

    @cached_property
    def _instance(self) -> "dg.DagsterInstance":
        return open_instance(self.store)

    @cached_property
    def _cut_short(self) -> set[str | None]:
        dead = fail_dead_runs(self._instance, self.store) if any(ended_processes(self.store)) else []
        return {label_in(self.plan, run.tags) for run in dead}

    def was_cut_short(self, step: Step) -> bool:
        """A killed run may have stored its artifact, and not yet have told Dagster."""
        return step.label in self._cut_short

    @cached_property
    def _assets(self) -> "list[dg.AssetsDefinition]":
        from xfer_assets.defs.assets import step_assets

        return step_assets(self.plan, self.store)

    def materialize(self, step: Step) -> bool:
        """Whether the step had to be built, which another process may have done meanwhile."""
        import dagster as dg
        from dagster._core.errors import DagsterExecutionInterruptedError

        from xfer_assets.defs.keys import keys_of

        # dbt chatters on standard output, which belongs to the answer. Its errors are raised.
        with redirect_stdout(io.StringIO()):
            assets = self._assets
            if step is self.plan.marts:
                from xfer_assets.defs.marts import mart_assets

                assets = [*assets, *mart_assets(self.plan, self.store)]
            try:
                result = dg.materialize(
                    assets,
                    selection=keys_of(self.plan, step),
                    partition_key=step.partition,
                    instance=self._instance,
                    run_config=_QUIET,
                    tags=run_tags(self.plan, step)
                    | {PROCESS_TAG: process_name(self.store), "dagster/max_retries": "0"},
                )
            except DagsterExecutionInterruptedError:
                raise KeyboardInterrupt from None
        return not result.get_asset_materialization_events()[0].materialization.metadata["reused"].value


def _is_full_disk(error: BaseException) -> bool:
    """Each library has its own error for it."""
    story = "".join(traceback.format_exception(error, limit=0)).lower()
    return any(words in story for words in ("no space left", "disk is full", "quota exceeded"))


def _update(step: Step, freshness: Freshness, launcher: _Launcher, outcome: Outcome, may_train: bool) -> None:
    # An error here will come again in the run, where it is recorded.
    with suppress(XferError):
        status = freshness.status(step)
        is_training = step.trains and not status.is_stored
        if status.is_waiting or (is_training and not may_train) or not (launcher.was_cut_short(step) or status.reason):
            return
    began = time.perf_counter()
    try:
        was_built = launcher.materialize(step)
        freshness.artifacts.pop(step, None)
        freshness.require(step)
    except Infeasible:
        raise
    except Exception as error:
        if _is_full_disk(error):
            raise XferError(
                f"The disk is full, at {step.label}. Make room, perhaps with `xfer clean`, and run again."
            ) from error
        outcome.failures[step] = (
            str(error) if isinstance(error, XferError) else f"{error!r} (`xfer ui` has the traceback)"
        )
        report_progress(f"{step.label} failed: {outcome.failures[step]}")
        return
    report_progress(f"{step.label}: " + (f"{time.perf_counter() - began:.1f} s" if was_built else "reused"))
    outcome.materialized.append(step)
    outcome.trained += [step] * (was_built and step.trains)


def bring_up_to_date(plan: Plan, steps: Sequence[Step], store: Store, may_train: bool = True) -> Outcome:
    """A partition that fails stops only what depends on it."""
    freshness, launcher = Freshness(plan.study.name, store), _Launcher(plan, store)
    outcome = Outcome(freshness.artifacts)
    for _, group in groupby(steps, phase_of):
        phase, untrained = list(group), set[Step]()
        for step in phase:
            with suppress(XferError):
                if may_train and step.trains and not freshness.status(step).is_stored:
                    untrained.add(step)
        with progress_bar("study", len(untrained), "model") as bar:
            for step in phase:
                _update(step, freshness, launcher, outcome, may_train)
                bar.update(step in untrained)
        # The report's phase is the training itself, and adds no data to check.
        if plan.report in steps and plan.report not in phase:
            require_feasible(plan, freshness.artifacts)
    sign_off(store)
    return outcome
