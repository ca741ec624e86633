"""A corpus's entries as a table of their content: cleaned text, and audio known by its hash."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from xfer_assets.corpus.entries import Entry
from xfer_assets.corpus.media import seconds_in_header
from xfer_assets.corpus.tags import Cleaner
from xfer_assets.corpus.text import tidy
from xfer_assets.digests import Hashed, bytes_digest, digest, hash_files
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading
from xfer_assets.text_files import read_text

CONTENT = ["utterance_id", "audio_id", "text", "speaker", "recording_id", "corpus_split", "overlap", "form", "reason"]
PLACE = ["audio", "stamp", "source_id", "row", "channel", "start", "end"]
# Far more than 30 s of speech. It spares aligning a whole document that was pasted into one cell.
MAX_TEXT_CHARACTERS = 10_000


def _row_digests(shard: Path) -> str:
    from xfer_assets.corpus.readers.parquet import sounds_in

    return " ".join(bytes_digest(sound) if sound else "-" for sound in sounds_in(shard))


def _hashed_sounds(entries: Sequence[Entry], cache: Path | None) -> list[Hashed]:
    """The digest is empty where an entry has no sound."""
    files = hash_files({entry.audio for entry in entries if entry.row < 0 and not entry.reason}, cache)
    shards = hash_files({entry.audio for entry in entries if entry.row >= 0}, cache, _row_digests, "rows of ")
    rows = {shard: [Hashed(row.strip("-"), stamp) for row in each.split()] for shard, (each, stamp) in shards.items()}
    missing = Hashed("", "")
    return [files.get(entry.audio, missing) if entry.row < 0 else rows[entry.audio][entry.row] for entry in entries]


def _overlaps(entries: Sequence[Entry]) -> list[float]:
    """The share of each segment in which a second speaker is annotated on the same channel."""
    together, shares = defaultdict(list), [0.0] * len(entries)
    for index, entry in enumerate(entries):
        if entry.start < entry.end < math.inf and entry.text.strip():
            together[entry.audio, entry.channel].append(index)
    for indices in (indices for indices in together.values() if len(indices) > 1):
        spans = [(entries[at].start, entries[at].end, entries[at].speaker or entries[at].tier) for at in indices]
        events = sorted(event for start, end, who in spans for event in ((start, 1, who), (end, -1, who)))
        speaking, times, doubled = Counter[str](), [events[0][0]], [0.0]
        for time, change, who in events:
            doubled.append(doubled[-1] + (time - times[-1]) * (len(speaking) > 1))
            times.append(time)
            speaking[who] += change
            if not speaking[who]:
                del speaking[who]
        starts, ends = np.array([span[:2] for span in spans]).T
        found = (np.interp(ends, times, doubled) - np.interp(starts, times, doubled)) / (ends - starts)
        for index, share in zip(indices, found.clip(0, 1).round(6), strict=True):
            shares[index] = float(share)
    return shares


def _unicode_form(text: str) -> str:
    """Empty where both forms are the same."""
    composed, decomposed = unicodedata.is_normalized("NFC", text), unicodedata.is_normalized("NFD", text)
    return "" if composed and decomposed else "NFC" if composed else "NFD"


def _excluded(listing: pd.DataFrame, reading: Reading) -> pd.Series:
    lines = read_text(reading.exclude_file, 64).split("\n") if reading.exclude_file else []
    names = {tidy(name) for name in (*reading.exclude, *lines)} - {""}
    if not names:
        return pd.Series(False, index=listing.index)
    keys = listing[["utterance_id", "speaker", "recording_id"]].assign(
        file=[tidy(PurePosixPath(path).name) for path in listing["audio"]]
    )
    for unknown in sorted(names - set(keys.to_numpy().ravel())):
        # A slip here would keep the recordings of someone who asked to be left out.
        raise XferError(
            f"`exclude` names '{unknown}', which is no utterance, speaker, recording or file of the corpus."
        )
    return keys.isin(names).any(axis=1)


def _on_their_channels(entries: Sequence[Entry], reading: Reading) -> Sequence[Entry]:
    if not (channels := dict(reading.channels)):
        return entries
    for unknown in sorted(set(channels) - {name for entry in entries for name in (entry.tier, entry.speaker)}):
        raise XferError(f"`channels` names '{unknown}', which is no speaker or tier of the corpus.")
    numbers = (channels.get(entry.tier) or channels.get(entry.speaker) for entry in entries)
    return [
        entry._replace(channel=number - 1) if number else entry for entry, number in zip(entries, numbers, strict=True)
    ]


def list_content(
    entries: Sequence[Entry], digest_cache: Path | None = None, reading: Reading | None = None
) -> pd.DataFrame:
    """In an order that the corpus's own does not affect."""
    reading = reading or Reading()
    entries, cleaner, rows = _on_their_channels(entries, reading), Cleaner(reading.cleaning), []
    sounds = _hashed_sounds(entries, digest_cache)
    for entry, (source_id, stamp), overlap in zip(entries, sounds, _overlaps(entries), strict=True):
        name, (text, is_unheard) = unicodedata.normalize("NFC", entry.utterance_id), cleaner.clean(tidy(entry.text))
        start, end = round(entry.start, 3), round(entry.end, 3)
        is_whole = not start and end == math.inf and entry.channel < 0
        faults = {
            "missing_audio": not source_id,
            "ends_before_it_starts": not 0 <= start < end,
            "unintelligible": is_unheard,
            "text_too_long": len(text) > MAX_TEXT_CHARACTERS,
        }
        reason = entry.reason or next((fault for fault, applies in faults.items() if applies), "")
        audio_id = source_id if is_whole or reason else digest([source_id, f"{start:.3f} {end:.3f} {entry.channel}"])
        labels = tidy(entry.speaker), tidy(entry.recording_id) or name, entry.corpus_split
        place = str(entry.audio), stamp, source_id, entry.row, entry.channel, start, end
        rows.append((name, audio_id, text, *labels, overlap, _unicode_form(entry.text), reason, *place))
    listing = pd.DataFrame(sorted(rows), columns=[*CONTENT, *PLACE])
    # What is excluded is not copied, and its words are not kept.
    listing.loc[_excluded(listing, reading), ["reason", "text", "audio_id", "form"]] = ["excluded", "", "", ""]
    return listing


def guess_seconds(entries: Sequence[Entry]) -> float:
    """From a few clips. One inside a Parquet file is taken to be 10 s long."""
    sample = entries[:: max(len(entries) // 64, 1)]
    lengths = (
        10 if entry.row >= 0 else (entry.end if entry.end < math.inf else seconds_in_header(entry.audio)) - entry.start
        for entry in sample
    )
    return sum(lengths) * len(entries) / len(sample)
