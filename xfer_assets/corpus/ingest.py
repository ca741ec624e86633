"""From a corpus's entries to a table of utterances with readable audio, and a table of the rest."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd

from xfer_assets.corpus import audio
from xfer_assets.corpus.entries import Entry
from xfer_assets.corpus.text import normalise, tidy
from xfer_assets.digests import file_digests
from xfer_assets.progress import progress_bar
from xfer_assets.study.settings import Filters

LISTING_COLUMNS = ["utterance_id", "audio_id", "text", "speaker", "recording_id", "corpus_split"]


def list_content(entries: Sequence[Entry], digest_cache: Path | None = None) -> pd.DataFrame:
    """The entries with their audio's hashes, in an order that the corpus's own does not affect."""
    audio_ids = file_digests((entry.audio for entry in entries), digest_cache)
    rows = [
        (
            entry.utterance_id,
            audio_ids.get(entry.audio, ""),
            tidy(entry.text),
            tidy(entry.speaker),
            tidy(entry.recording_id) or entry.utterance_id,
            entry.corpus_split,
            entry.audio,
        )
        for entry in entries
    ]
    return pd.DataFrame(sorted(rows), columns=[*LISTING_COLUMNS, "audio"])


def guess_seconds(entries: Sequence[Entry]) -> float:
    """From the headers of a few clips."""
    sample = entries[:: max(len(entries) // 64, 1)]
    return sum(audio.seconds_in_header(entry.audio) for entry in sample) * len(entries) / len(sample)


def separate(utterances: pd.DataFrame, reasons: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows whose reason is empty, and the others with their reasons."""
    dropped = utterances.assign(reason=reasons).loc[reasons != "", ["utterance_id", "text", "reason"]]
    return utterances[reasons == ""].reset_index(drop=True), dropped.reset_index(drop=True)


def ingest(listing: pd.DataFrame, store: audio.AudioStore | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Decode each clip, keeping it in the store if there is one."""

    def measure(source: Path, audio_id: str) -> tuple[float, str]:
        try:
            return store.add(source, audio_id) if store else len(audio.decode(source)) / audio.SAMPLE_RATE, ""
        except audio.UnusableAudio as error:
            return 0.0, str(error)

    # Of the rows that share their audio, one with a transcript is kept.
    with_text_first = listing.sort_values("text", key=lambda texts: texts == "", kind="stable")
    reasons = pd.Series("", index=listing.index).mask(with_text_first["audio_id"].duplicated(), "duplicate_audio")
    reasons = reasons.mask(listing["audio_id"] == "", "missing_audio")
    wanted, measured = listing[reasons == ""], []
    # libsndfile and soxr release the interpreter's lock.
    with (
        ThreadPoolExecutor(os.cpu_count()) as pool,
        progress_bar("reading audio", len(wanted), "clip") as bar,
    ):
        for result in pool.map(measure, wanted["audio"], wanted["audio_id"]):
            measured.append(result)
            bar.update()
    found = pd.DataFrame(measured, wanted.index, ["duration", "reason"])
    reasons.update(found["reason"])
    return separate(listing.drop(columns="audio").assign(duration=found["duration"].astype(float)), reasons)


def apply_filters(utterances: pd.DataFrame, filters: Filters) -> tuple[pd.DataFrame, pd.DataFrame]:
    reasons = (
        pd.Series("", index=utterances.index)
        .mask(utterances["duration"] < filters.min_seconds, "too_short")
        .mask(utterances["duration"] > filters.max_seconds, "too_long")
        .mask(utterances["text"].map(normalise) == "", "empty_text")
    )
    return separate(utterances, reasons)


def hours_in(utterances: pd.DataFrame) -> float:
    return float(utterances["duration"].sum()) / 3600


def summarise(utterances: pd.DataFrame, dropped: pd.DataFrame) -> dict[str, Any]:
    return {
        "utterances": len(utterances),
        "hours": hours_in(utterances),
        "speakers": len(set(utterances["speaker"]) - {""}),
        "rejected": {reason: int(count) for reason, count in sorted(dropped["reason"].value_counts().items())},
    }
