"""The Dagster instance that `xfer run` and `xfer ui` share."""

import shutil
from pathlib import Path

from xfer_assets.atomic import publish_folder
from xfer_assets.shipped import shipped
from xfer_assets.store import Store


def instance_folder(store: Store) -> Path:
    """Made whole under a lock, because two processes that create Dagster's tables at once both fail."""

    def create(folder: Path) -> None:
        import dagster as dg

        shutil.copyfile(shipped("dagster.yaml"), folder / "dagster.yaml")
        with dg.DagsterInstance.from_config(str(folder)) as instance:
            instance.all_asset_keys()
            instance.all_instigator_state()

    store.create()
    publish_folder(store.home / "dagster", create)
    return store.home / "dagster"
