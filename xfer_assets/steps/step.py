"""A step makes one partition of one asset."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import ClassVar, NamedTuple

import pandas as pd

from xfer_assets.errors import XferError
from xfer_assets.parquet import read_table
from xfer_assets.schemas import Table
from xfer_assets.store import Artifact, Json, Store

FIGURES = "figures"
"""The folder of an artifact whose PNG files the UI shows."""

Inputs = Mapping["Step", Artifact]


class Work(NamedTuple):
    recipe: Json
    """All that the result depends on: content and settings, and no path or name of a partition."""
    build: Callable[[Path], Json]
    """Fills the folder, and returns facts about what it made."""


class NotReady(XferError):
    """The recipe is unknown until the step has been prepared. The message says why."""


def label_of(asset: str, partition: str | None) -> str:
    return f"{asset} {partition}" if partition else asset


@dataclass(frozen=True)
class Step(ABC):
    """A subclass's docstring describes the asset to users. Equal steps are the same work."""

    partition: str | None = field(compare=False)

    kind: ClassVar[str]
    """The folder of its artifacts."""
    area: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it when the same recipe would give another result."""
    is_input: ClassVar[bool] = True
    """Whether its children are made from it."""
    uses_device: ClassVar[bool] = False
    """Whether building it takes a whole GPU, or every core."""
    trains: ClassVar[bool] = False
    table: ClassVar[tuple[str, type[Table]] | None] = None
    """The main table's name and schema."""
    checks: ClassVar[dict[str, str]] = {}
    """What each of its checks says when it passes. Its facts list what fails one, under `offences`."""

    def __init_subclass__(cls) -> None:
        # A dataclass would hash all the step's ancestors at every look-up.
        cls.__hash__ = lambda step: step._hash  # type: ignore[method-assign, assignment, attr-defined]

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(getattr(self, each.name) for each in fields(self) if each.compare))

    @property
    def asset(self) -> str:
        return self.kind

    @property
    def label(self) -> str:
        return label_of(self.asset, self.partition)

    @property
    def parents(self) -> tuple["Step", ...]:
        return ()

    @property
    def input_steps(self) -> list["Step"]:
        return [parent for parent in self.parents if parent.is_input]

    @property
    def optional_parents(self) -> tuple["Step", ...]:
        """Those that it can be made without, so that one failure does not cost every result."""
        return ()

    def can_hold(self, old: Artifact, changed: set[str], inputs: Inputs) -> bool:
        """Whether its outdated artifact may still be built on, when these parts of the recipe have changed."""
        return False

    def prepare(self, inputs: Inputs, store: Store) -> None:  # noqa: B027
        """Make the changes that must precede the recipe. Planning never calls this."""

    @abstractmethod
    def work(self, inputs: Inputs, store: Store) -> Work: ...


@lru_cache(maxsize=16)
def table_of(artifact: Artifact, name: str) -> pd.DataFrame:
    """Shared between callers, who must not change it."""
    return read_table(artifact.folder / f"{name}.parquet")
