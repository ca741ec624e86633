"""The one checkpoint of an unfinished training: its latest state and its best weights, replaced together."""

import os
import time
from pathlib import Path
from typing import Any

import torch

from xfer_assets.atomic import replacing
from xfer_assets.store import FORMAT_VERSION, require_known_format

MIN_SECONDS_BETWEEN = 60.0
MAX_SHARE_OF_TIME = 0.03


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "checkpoint.pt"
        self._due = time.monotonic() + MIN_SECONDS_BETWEEN
        for torn in folder.glob("*.partial"):
            torn.unlink()

    def load(self) -> dict[str, Any] | None:
        if not self._path.exists():
            return None
        state = torch.load(self._path, map_location="cpu", weights_only=True)
        require_known_format(state.pop("format_version"), self._path)
        return state

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: dict[str, Any]) -> None:
        began = time.monotonic()
        with replacing(self._path) as partial, partial.open("wb") as file:
            torch.save(state | {"format_version": FORMAT_VERSION}, file)
            file.flush()
            # A power cut must leave the old checkpoint or the new one.
            os.fsync(file.fileno())
        ended = time.monotonic()
        self._due = ended + max(MIN_SECONDS_BETWEEN, (ended - began) / MAX_SHARE_OF_TIME)
