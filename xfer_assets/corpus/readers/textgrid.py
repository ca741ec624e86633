"""Praat's TextGrids, long or short."""

from pathlib import Path

from praatio import textgrid

from xfer_assets.corpus.annotations import Annotated, read_annotations
from xfer_assets.corpus.entries import Entry
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.tiers import Span, Tier
from xfer_assets.study.reading import Reading

LAYOUT = "Praat TextGrids with their recordings"


def _parse(path: Path, folder: Folder) -> Annotated:
    grid = textgrid.openTextgrid(str(path), False, "silence", "rename")
    intervals = (tier for tier in grid.tiers if isinstance(tier, textgrid.IntervalTier))
    tiers = [Tier(tier.name, [Span(*entry) for entry in tier.entries if entry.label.strip()]) for tier in intervals]
    return Annotated(tiers, folder.beside(path) or folder.recording_named(path.stem))


def read(folder: Folder, reading: Reading, without_elan_twin: bool = False) -> list[Entry] | None:
    twins = {path.stem.lower() for path in folder.ending_in(".eaf")} if without_elan_twin else set()
    paths = [path for path in folder.ending_in(".textgrid") if path.stem.lower() not in twins]
    return read_annotations(paths, _parse, folder, reading)
