"""What every reader returns."""

import re
from pathlib import Path
from typing import NamedTuple

_SPLIT_NAMES = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing", "eval"),
}
SPLIT_OF_NAME = {name: split for split, names in _SPLIT_NAMES.items() for name in names}


class Entry(NamedTuple):
    """An utterance as the corpus lists it, before its audio has been opened."""

    utterance_id: str
    audio: Path
    text: str
    speaker: str = ""
    recording_id: str = ""
    corpus_split: str = ""
    start: float = 0
    end: float = float("inf")
    channel: int = -1
    """Counted from 0. Otherwise the channels are mixed."""
    row: int = -1
    """Where `audio` is a Parquet file, the row that holds the sound."""
    reason: str = ""
    """Why the reader rejects it, if it does."""
    tier: str = ""


def split_in(name: str) -> str:
    """The split that a file's or folder's name speaks of. `dev_test` is a test set."""
    named = {SPLIT_OF_NAME.get(word) for word in re.split(r"[^a-z]+", name.lower())}
    return next((split for split in reversed(_SPLIT_NAMES) if split in named), "")
