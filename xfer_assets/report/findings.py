"""All that a report is made from."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from xfer_assets.store import Json


class Similarity(NamedTuple):
    """For one target."""

    ranking: pd.DataFrame
    standings: pd.DataFrame
    to_target: pd.DataFrame
    every_pair: pd.DataFrame


class Findings(NamedTuple):
    settings: Json
    gaps: Json
    """The results that are `missing`, by cause, and the models that are `held`."""
    tables: dict[str, pd.DataFrame]
    data: dict[str, Json]
    """The facts of each language's split."""
    tokens: dict[str, str]
    """The language token of each Whisper experiment."""
    similarity: dict[str, Similarity]
    scores: dict[tuple[str, str], Path]
    """By experiment and model."""
    revisions: dict[str, str]
    versions: list[Json]
    """Of the libraries that trained each model."""
