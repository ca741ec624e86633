"""From a corpus's listing to a table of utterances with readable audio, and a table of the rest."""

import io
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import pandas as pd

from xfer_assets.corpus.audio import AudioStore, Cut, cut_clips
from xfer_assets.corpus.listing import PLACE
from xfer_assets.corpus.quality import Measures, faults, measure
from xfer_assets.digests import READING_THREADS, bytes_digest, file_digest, stamp_of
from xfer_assets.errors import XferError
from xfer_assets.progress import progress_bar
from xfer_assets.study.reading import Filters

Found = list[tuple[str, Measures | str]]
Wanted = dict[tuple[int, str, int], list[Cut]]
"""The cuts of one file, by its row if it is Parquet, the hash of the sound, and the channel."""
COMMIT_EVERY = 2000


def _sources(path: Path, wanted: Wanted) -> Iterator[tuple[tuple[int, str, int], Path | io.BytesIO]]:
    if min(wanted)[0] < 0:
        yield from ((key, path) for key in wanted)
        return
    from xfer_assets.corpus.readers.parquet import sounds_in

    keys = {key[0]: key for key in wanted}
    yield from ((keys[row], io.BytesIO(sound)) for row, sound in enumerate(sounds_in(path)) if row in keys)


def _is_as_listed(source: Path | io.BytesIO, stamp: str, source_id: str) -> bool:
    if not isinstance(source, Path):
        return bytes_digest(source.getvalue()) == source_id
    # A backup or a cloud drive may touch a file without changing it.
    return source.exists() and (stamp_of(source.stat()) == stamp or file_digest(source) == source_id)


def _read_file(store: AudioStore | None, job: tuple[tuple[Path, str], Wanted]) -> Found:
    ((path, stamp), wanted), found = job, Found()
    for key, source in _sources(path, wanted):
        for audio_id, samples in cut_clips(source, key[2], wanted[key]):
            found.append((audio_id, samples if isinstance(samples, str) else measure(samples)))
            if store and not isinstance(samples, str):
                store.add(audio_id, samples)
        if store and not _is_as_listed(source, stamp, key[1]):
            for cut in wanted[key]:
                store.path(cut.audio_id).unlink(missing_ok=True)
            raise XferError(f"{path} changed while it was being read. Run again once it is complete.")
    return found


def _measure_all(wanted: pd.DataFrame, store: AudioStore | None) -> dict[str, Any]:
    """Each clip's measures, or its reason. A clip that is stored and measured is not opened again."""
    if store and store.measures:
        store.measures.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect((store and store.measures) or ":memory:", timeout=60)) as db:
        db.execute(f"create table if not exists clips (audio_id text primary key, {', '.join(Measures._fields)})")
        stored = store.ids() & set(wanted["audio_id"]) if store else set()
        known = {row[0]: row[1:] for row in db.execute("select * from clips") if row[0] in stored}
        missing, unsaved = wanted[~wanted["audio_id"].isin(known)], []
        jobs = defaultdict[tuple[Path, str], Wanted](lambda: defaultdict(list))
        for path, stamp, source_id, row, channel, *cut in missing[[*PLACE, "audio_id"]].itertuples(False, None):
            jobs[Path(path), stamp][row, source_id, channel].append(Cut(*cut))
        with ThreadPool(READING_THREADS) as pool, progress_bar("reading audio", len(missing), "clip") as bar:
            for done, found in enumerate(pool.imap_unordered(partial(_read_file, store), jobs.items()), start=1):
                known.update(found)
                unsaved += [(audio_id, *result) for audio_id, result in found if not isinstance(result, str)]
                bar.update(len(found))
                if len(unsaved) >= COMMIT_EVERY or done == len(jobs):
                    with db:
                        db.executemany("insert or replace into clips values (?, ?, ?, ?, ?, ?)", unsaved)
                    unsaved = []
    return known


def separate(utterances: pd.DataFrame, reasons: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows whose reason is empty, and the others with their reasons."""
    dropped = utterances.assign(reason=reasons).loc[reasons != "", ["utterance_id", "text", "reason"]]
    return utterances[reasons == ""].reset_index(drop=True), dropped.reset_index(drop=True)


def ingest(listing: pd.DataFrame, store: AudioStore | None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Decode each clip, keeping it in the store if there is one."""

    def reject_repeats(keys: pd.Series, reason: str) -> None:
        """Of the rows that share a key, one with a transcript is kept."""
        rows = listing[reasons == ""].sort_values("text", key=lambda texts: texts == "", kind="stable").index
        reasons[rows[keys[rows].duplicated() & keys[rows].notna()]] = reason

    reasons = listing["reason"].copy()
    reject_repeats(listing["audio_id"], "duplicate_audio")
    wanted = listing[reasons == ""]
    results = pd.Series(map(_measure_all(wanted, store).__getitem__, wanted["audio_id"]), wanted.index, dtype=object)
    failed = results.map(lambda result: isinstance(result, str)).astype(bool)
    reasons.update(results[failed])
    measures = pd.DataFrame(list(results[~failed]), results.index[~failed], Measures._fields).reindex(listing.index)
    # The same sound in another file. All silences are alike, and have a reason of their own.
    reject_repeats(measures["sound_id"].where(measures["level_db"] > Filters().min_level_db), "duplicate_audio")
    reject_repeats(listing["utterance_id"], "duplicate_id")
    return separate(listing.drop(columns="reason").join(measures), reasons)


def apply_filters(utterances: pd.DataFrame, filters: Filters) -> tuple[pd.DataFrame, pd.DataFrame]:
    return separate(utterances, faults(utterances, filters))


def require_mostly_usable(kept: int, dropped: pd.DataFrame, filters: Filters) -> None:
    """Then the corpus is probably being misread. What the study excludes does not count."""
    faulty = dropped[dropped["reason"] != "excluded"]
    if kept and len(faulty) <= filters.max_rejected * (kept + len(faulty)):
        return
    counts = faulty["reason"].value_counts()
    causes = ", ".join(
        f"{count} {reason} (such as {faulty['utterance_id'][faulty['reason'] == reason].iloc[0]})"
        for reason, count in counts.items()
    )
    hint = " Recordings without transcripts go under `audio`." if list(counts.index[:1]) == ["empty_text"] else ""
    hint += " If that is as it should be, raise `filters.max_rejected`." if kept else ""
    raise XferError(
        f"Only {kept} of {kept + len(dropped)} utterances can be used: {causes or 'all are excluded'}.{hint}"
    )


def hours_in(utterances: pd.DataFrame) -> float:
    return float(utterances["duration"].sum()) / 3600


def summarise(utterances: pd.DataFrame, dropped: pd.DataFrame) -> dict[str, Any]:
    return {
        "utterances": len(utterances),
        "hours": hours_in(utterances),
        "speakers": len(set(utterances["speaker"]) - {""}),
        "rejected": {reason: int(count) for reason, count in sorted(dropped["reason"].value_counts().items())},
    }
