"""Dagster's entry point: the assets, sensors and schedules of every study in `XFER_STUDIES`."""

import dagster as dg

from xfer_assets.defs.assets import step_assets
from xfer_assets.defs.automation import automation, dead_run_sensor
from xfer_assets.defs.marts import mart_assets
from xfer_assets.store import Store
from xfer_assets.study.loading import load_studies, studies_to_show
from xfer_assets.study.plan import Plan


@dg.definitions
def defs() -> dg.Definitions:
    store = Store()
    # "Materialize all" should do what `xfer run` does, and not download encoders that nobody asked for.
    plans = [
        Plan(study, may_rank=bool(store.recorded(study.name, "ranking", study.target)))
        for study in load_studies(studies_to_show(store))
    ]
    common = dg.Definitions(
        assets=[asset for plan in plans for asset in (*step_assets(plan, store), *mart_assets(plan, store))],
        sensors=[dead_run_sensor(store)],
        # A process for each step would spend seconds on imports.
        executor=dg.in_process_executor,
    )
    return dg.Definitions.merge(common, *(automation(plan, store) for plan in plans))
