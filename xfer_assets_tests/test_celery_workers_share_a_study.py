import shutil
from contextlib import ExitStack

import dagster as dg
import psutil

from xfer_assets.defs.instance import open_instance
from xfer_assets.defs.keys import keys_of
from xfer_assets.store import Store
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan
from xfer_assets_tests.making import EXPERIMENT, write_study, xfer
from xfer_assets_tests.serving import XFER, graphql, kill_family, postgres_and_redis, running, ui, wait_for

LAUNCH = """mutation($assets: [AssetKeyInput!]) {
  launchPartitionBackfill(backfillParams: {assetSelection: $assets, allPartitions: true}) { __typename }
}"""


def test_two_workers_give_the_single_machine_results_though_one_is_killed(study, home, first_run, monkeypatch):
    for name in ("artifacts", "studies", "audio", "dagster"):
        shutil.rmtree(home / name)
    write_study(study.parent, experiments=[EXPERIMENT | {"target_hours": 0.002}])
    with ExitStack() as stack:
        for name, address in stack.enter_context(postgres_and_redis()).items():
            monkeypatch.setenv(name, address)
        workers = [stack.enter_context(running(XFER, "worker")) for _ in range(2)]
        (port, _), instance = stack.enter_context(ui(study)), stack.enter_context(open_instance(Store()))
        plan = Plan(load_study(study))
        keys = {key for step in plan.steps_to_run for key in keys_of(plan, step)}
        graphql(port, LAUNCH, assets=[{"path": key.path} for key in keys])

        def is_training(worker):
            files = [file.path for child in worker.children(recursive=True) for file in child.open_files()]
            return any("/artifacts/model/" in path for path in files)

        def training():
            try:
                return next(filter(is_training, workers), None)
            except psutil.NoSuchProcess:
                return None

        kill_family(wait_for(training))
        wait_for(lambda: instance.get_backfills()[0].status.value != "REQUESTED")
        assert instance.get_backfills()[0].status.value == "COMPLETED_SUCCESS"
        (killed,) = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
        assert "model" in str(killed.asset_selection)
        outcome = xfer("run", study)
    assert outcome["materialized"] == 0 and outcome["results"] == first_run[2]["results"][2:]
