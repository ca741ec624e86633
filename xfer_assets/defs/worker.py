"""A Celery worker that takes Dagster's runs one at a time."""

import os
import socket
from importlib import import_module
from typing import Any

from xfer_assets.defs.instance import POSTGRES, PRELOADED, REDIS, instance_folder, is_cluster, open_instance
from xfer_assets.defs.liveness import claim_run
from xfer_assets.errors import XferError
from xfer_assets.store import Store


def work(store: Store) -> None:
    if not is_cluster():
        raise XferError(f"A worker needs {POSTGRES} and {REDIS}.")
    os.environ.update(XFER_HOME=str(store.home), DAGSTER_HOME=str(instance_folder(store)))
    from celery.signals import task_prerun
    from dagster_celery.app import app

    @task_prerun.connect(weak=False)
    def claim(kwargs: dict[str, Any], **_: Any) -> None:
        with open_instance(store) as instance:
            claim_run(instance, kwargs["execute_job_args_packed"]["pipeline_run_id"], store)

    for module in PRELOADED:
        import_module(module)
    app.conf.update(
        broker_url=os.environ[REDIS],
        result_backend=os.environ[REDIS],
        # A run must not wait behind a long training while another worker is idle.
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        # One that a killed worker had been handed, and had not begun, goes back to the queue after this long.
        broker_transport_options={"visibility_timeout": 60},
    )
    name = f"xfer-{os.getpid()}@{socket.gethostname()}"
    app.worker_main(
        [
            "worker",
            "--concurrency=1",
            "--max-tasks-per-child=1",
            "--without-mingle",
            "--without-gossip",
            f"--hostname={name}",
        ]
    )
