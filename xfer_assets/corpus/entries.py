"""What every reader returns."""

from collections.abc import Iterable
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


def files_named(folder: Path, names: Iterable[str]) -> list[Path]:
    """The folder's files that have one of these names, in any letter case."""
    wanted = set(names)
    return sorted(path for path in folder.iterdir() if path.name.lower() in wanted)
