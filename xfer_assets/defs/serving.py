"""Starting Dagster's UI and daemon."""

import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from xfer_assets.defs.instance import POOL, instance_folder, is_cluster, open_instance
from xfer_assets.shipped import shipped
from xfer_assets.store import Store
from xfer_assets.study.loading import load_studies
from xfer_assets.study.plan import Plan


def serve(paths: Sequence[Path], port: int, store: Store) -> NoReturn:
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    # A mistake is easier to read here than in a failed code location.
    for path, study in zip(paths, load_studies(paths), strict=True):
        Plan(study)
        store.remember_study(study.name, path)
    if shutil.which("nvidia-smi") and not is_cluster():
        import torch

        with open_instance(store) as instance:
            instance.event_log_storage.set_concurrency_slots(POOL, max(torch.cuda.device_count(), 1))
    os.environ.update(
        XFER_HOME=str(store.home),
        XFER_STUDIES=os.pathsep.join(map(str, paths)),
        DAGSTER_HOME=str(instance_folder(store)),
        PYTHONPATH=os.pathsep.join(
            filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).with_name("startup"))])
        ),
    )
    # A shell starts background jobs with SIGINT ignored, and Dagster needs that signal to stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    options = ["--workspace", str(shipped("workspace.yaml")), "--host", "127.0.0.1", "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "dagster", "dev", *options])
