"""DoReCo: its word table, and the same units from the `ref` and `wd` tiers of its ELAN and Praat files."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

from xfer_assets.corpus.entries import Entry
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.tables import read_rows, seconds
from xfer_assets.corpus.tiers import Tier
from xfer_assets.study.reading import Reading

LAYOUT = "a DoReCo folder, with its word table (…_wd.csv) and recordings"
COLUMNS = {name: (name,) for name in ("file", "speaker", "ref", "wd", "start", "end")}
PAUSE = "<p:>"
# The published tables have two more cells in every row than in the header.
EXTRA_CELLS = 2


def _unit(file: str, speaker: str, ref: str, words: Sequence[str], start: float, end: float, audio: Path) -> Entry:
    """The text is the words', which were corrected against the sound. The `tx` tier's was not."""
    text = " ".join(word for word in words if word and word != PAUSE)
    return Entry(f"{ref}@{speaker}", audio, text, speaker, file, "", round(start, 3), round(end, 3))


def from_tiers(tiers: Sequence[Tier], file: str, audio: Path) -> list[Entry]:
    """Nothing, if these are not DoReCo's tiers. A speaker without a word tier has only notes."""
    by_name, entries = {tier.name: tier for tier in tiers}, []
    for tier in tiers:
        label, _, speaker = tier.name.partition("@")
        if (
            label == "ref"
            and (words := by_name.get(f"wd@{speaker}"))
            and any("_DoReCo_" in ref for *_, ref in tier.spans)
        ):
            middles = [(word.start + word.end) / 2 for word in words.spans]
            for start, end, ref in tier.spans:
                inside = words.spans[bisect_left(middles, start) : bisect_left(middles, end)]
                entries += [_unit(file, speaker, ref, [word.text for word in inside], start, end, audio)] * (
                    ref != PAUSE
                )
    return entries


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    if reading.tier and not reading.format:
        return None
    tables = (
        folder.ending_in("_wd.csv")
        if folder.file
        else sorted(folder.root.glob("*_wd.csv")) + sorted(folder.root.glob("*/*_wd.csv"))
    )
    entries = []
    for table in tables or ([folder.file] if folder.file and reading.format else []):
        units: dict[tuple[str, str, str], list[tuple[float, float, str]]] = {}
        for row in read_rows(table, COLUMNS, list(COLUMNS), EXTRA_CELLS):
            word = seconds(row["start"], table), seconds(row["end"], table), row["wd"]
            units.setdefault((row["file"], row["speaker"], row["ref"]), []).append(word)
        for (file, speaker, ref), words in units.items():
            starts, ends, texts = zip(*sorted(words, key=lambda word: word[:2]), strict=True)
            audio = folder.recording_named(file) or table.parent / f"{file}.wav"
            entries += [_unit(file, speaker, ref, texts, min(starts), max(ends), audio)] * (ref != PAUSE)
    return entries or None
