"""The Dagster instance that `xfer run`, `xfer ui` and the workers share."""

import os
import re
import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from xfer_assets.atomic import publish_folder, replacing
from xfer_assets.digests import file_digest
from xfer_assets.errors import XferError
from xfer_assets.shipped import shipped
from xfer_assets.store import Store

if TYPE_CHECKING:
    import dagster as dg

POOL = "device"
POSTGRES, REDIS = "XFER_POSTGRES_URL", "XFER_REDIS_URL"
# Each run gets a new process, forked from one that has these loaded. So it reads the study file afresh, at little cost.
PRELOADED = ("xfer_assets.definitions", "xfer_assets.asr.training", "xfer_assets.asr.whisper", "dbt.cli.main")
# Of the settings that earlier releases wrote. A file that its owner has edited is left alone.
_SUPERSEDED = ("693d1f2b341bd66963d5bdda0e19302d",)


def is_cluster() -> bool:
    if bool(os.environ.get(POSTGRES)) != bool(os.environ.get(REDIS)):
        raise XferError(f"For several machines, set both {POSTGRES} and {REDIS}.")
    return bool(os.environ.get(POSTGRES))


def _cluster_settings() -> dict[str, Any]:
    """The addresses may hold passwords, so the file only names their variables."""
    settings = yaml.safe_load(shipped("dagster.yaml").read_bytes())
    # Each worker takes one run at a time.
    settings["concurrency"] = {"runs": {"max_concurrent_runs": 64}}
    launcher = {"broker": {"env": REDIS}, "backend": {"env": REDIS}, "default_queue": "dagster"}
    return settings | {
        "storage": {"postgres": {"postgres_url": {"env": POSTGRES}}},
        "run_launcher": {"module": "dagster_celery.launcher", "class": "CeleryRunLauncher", "config": launcher},
    }


def instance_folder(store: Store) -> Path:
    """Made whole under a lock, because two processes that create Dagster's tables at once both fail."""

    def create(folder: Path) -> None:
        import dagster as dg

        if is_cluster():
            (folder / "dagster.yaml").write_text(yaml.safe_dump(_cluster_settings()))
        else:
            shutil.copyfile(shipped("dagster.yaml"), folder / "dagster.yaml")
        with dg.DagsterInstance.from_config(str(folder)) as instance:
            instance.all_asset_keys()
            instance.all_instigator_state()

    if is_cluster() and not find_spec("dagster_celery"):
        raise XferError("Several machines need xfer's `cluster` extra: pip install '.[cluster]'.")
    if is_cluster():
        # Dagster installs this driver, and SQLAlchemy's default is another.
        os.environ[POSTGRES] = re.sub("^postgres(ql)?:", "postgresql+psycopg2:", os.environ[POSTGRES])
    store.create()
    publish_folder(folder := store.home / ("dagster-cluster" if is_cluster() else "dagster"), create)
    if file_digest(folder / "dagster.yaml") in _SUPERSEDED:
        with replacing(folder / "dagster.yaml") as partial:
            shutil.copyfile(shipped("dagster.yaml"), partial)
    return folder


def open_instance(store: Store) -> "dg.DagsterInstance":
    import dagster as dg
    from dagster._core.instance.ref import InstanceRef

    # Copying the terminal's output would start four processes for each partition.
    no_copies = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
    ref = InstanceRef.from_dir(str(instance_folder(store)), overrides={"compute_logs": no_copies})
    if ref.storage_data and ref.storage_data.class_name == "DagsterSqliteStorage":
        ours = ref.storage_data._replace(module_name="xfer_assets.defs.sqlite_storage", class_name="SqliteStorage")
        ref = ref._replace(storage_data=ours)
    return dg.DagsterInstance.from_ref(ref)
