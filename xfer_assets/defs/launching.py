"""Materializing one partition as a Dagster run, in this process."""

import io
import time
import traceback
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from xfer_assets.defs.instance import open_instance
from xfer_assets.defs.liveness import PROCESS_TAG, ended_processes, fail_dead_runs, process_name
from xfer_assets.defs.tags import label_in, run_tags
from xfer_assets.errors import Infeasible, XferError
from xfer_assets.steps.step import Step
from xfer_assets.store import Store
from xfer_assets.study.plan import Plan

if TYPE_CHECKING:
    import dagster as dg

# The run's log is kept for the UI, and stays off the terminal.
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Attempt(NamedTuple):
    seconds: float = 0
    was_built: bool = False
    """Another process may have built it meanwhile."""
    failure: str | None = None


def _is_full_disk(error: BaseException) -> bool:
    """Each library has its own error for it."""
    story = "".join(traceback.format_exception(error, limit=0)).lower()
    return any(words in story for words in ("no space left", "disk is full", "quota exceeded"))


@dataclass
class Launcher:
    """Imports Dagster only once something is outdated."""

    plan: Plan
    store: Store

    @cached_property
    def _instance(self) -> "dg.DagsterInstance":
        return open_instance(self.store)

    def close(self) -> None:
        if instance := vars(self).get("_instance"):
            instance.dispose()

    def fail_dead_runs(self) -> set[str | None]:
        """Their partitions' labels. A killed run may have stored its artifact, and not yet have told Dagster."""
        dead = fail_dead_runs(self._instance, self.store) if any(ended_processes(self.store)) else []
        return {label_in(self.plan, run.tags) for run in dead}

    @cached_property
    def _assets(self) -> "list[dg.AssetsDefinition]":
        from xfer_assets.defs.assets import step_assets

        return step_assets(self.plan, self.store)

    def _materialize(self, step: Step) -> bool:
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

    def attempt(self, step: Step) -> Attempt:
        """Only what should stop the whole study is raised."""
        began = time.perf_counter()
        try:
            was_built = self._materialize(step)
        except Infeasible:
            raise
        except Exception as error:
            if _is_full_disk(error):
                raise XferError(
                    f"The disk is full, at {step.label}. Make room, perhaps with `xfer clean`, and run again."
                ) from error
            return Attempt(
                failure=str(error) if isinstance(error, XferError) else f"{error!r} (`xfer ui` has the traceback)"
            )
        return Attempt(time.perf_counter() - began, was_built)
