"""Bringing a study up to date by materializing its outdated partitions, in the plan's order."""

import io
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from xfer_assets.defs.instance import instance_folder
from xfer_assets.errors import XferError
from xfer_assets.progress import progress_bar, report_progress
from xfer_assets.steps.models import TrainingStep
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


@dataclass
class _Launcher:
    """Imports Dagster only once something is outdated."""

    plan: Plan
    store: Store

    @cached_property
    def _instance(self) -> "dg.DagsterInstance":
        import dagster as dg

        return dg.DagsterInstance.from_config(str(instance_folder(self.store)))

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
                    tags={"xfer/asset": f"{self.plan.study.name}/{step.asset}"},
                )
            except DagsterExecutionInterruptedError:
                raise KeyboardInterrupt from None
        return not result.get_asset_materialization_events()[0].materialization.metadata["reused"].value


def bring_up_to_date(plan: Plan, steps: Sequence[Step], store: Store) -> Outcome:
    freshness, launcher = Freshness(plan.study.name, store), _Launcher(plan, store)
    outcome = Outcome(freshness.artifacts)

    def update(step: Step) -> bool:
        """Whether it was trained."""
        if freshness.status(step).reason is None:
            return False
        began = time.perf_counter()
        try:
            was_built = launcher.materialize(step)
        except XferError as error:
            raise XferError(f"{step.label}: {error}") from error
        freshness.require(step)
        report_progress(f"{step.label}: " + (f"{time.perf_counter() - began:.1f} s" if was_built else "reused"))
        outcome.materialized.append(step)
        return was_built and isinstance(step, TrainingStep)

    for _, group in groupby(steps, phase_of):
        phase = list(group)
        trainings = [step for step in phase if isinstance(step, TrainingStep)]
        untrained = {step for step in trainings if not freshness.status(step).is_stored}
        with progress_bar("study", len(untrained), "model") as bar:
            for step in phase:
                if update(step):
                    outcome.trained.append(step)
                if step in untrained:
                    bar.update()
        # The report's phase is the training itself, and adds no data to check.
        if plan.report in steps and plan.report not in phase:
            require_feasible(plan, freshness.artifacts)
    return outcome
