"""A table beside audio files: the Hugging Face audio-folder layout, and any table like it."""

import posixpath
from collections import Counter
from pathlib import Path

from xfer_assets.corpus.entries import SPLIT_OF_NAME, Entry, split_in
from xfer_assets.corpus.files import Folder, files_named
from xfer_assets.corpus.media import seconds_in_header
from xfer_assets.corpus.tables import TABLE_SUFFIXES, Columns, NoHeader, Record, read_rows, seconds
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading

LAYOUT = "a metadata.csv, or another CSV, TSV, JSON Lines or xlsx table, beside the audio"
COLUMNS = {
    "audio": (
        *("file_name", "filename", "audio_filepath", "audio_path", "path", "audio", "file"),
        *("audio_file", "file_path", "filepath", "wav_filename", "wav"),
    ),
    "text": ("transcription", "transcript", "sentence", "text"),
    "speaker": ("speaker_id", "speaker", "client_id", "participant", "recorder_uuid"),
    "recording": ("recording_id", "recording", "session"),
    "split": ("split",),
    "id": ("utterance_id", "utt_id", "segment_id"),
    "start": ("start", "start_time", "begin_time", "begin", "offset", "start_s", "start_seconds", "tmin"),
    "end": ("end", "end_time", "stop", "end_s", "end_seconds", "tmax"),
    "duration": ("duration",),
    "start_ms": ("start_ms", "begin_ms"),
    "end_ms": ("end_ms",),
}
REQUIRED = ("audio", "text")


def columns_for(reading: Reading, usual: Columns = COLUMNS) -> Columns:
    return dict(usual) | {field: (name,) for field, name in reading.columns}


def _span(row: Record, table: Path, is_segmented: bool) -> tuple[float, float]:
    def time(field: str) -> float | None:
        if row.get(f"{field}_ms"):
            return seconds(row[f"{field}_ms"], table) / 1000
        return seconds(row[field], table) if row.get(field) else None

    # NeMo leaves out an offset of 0.
    if (start := 0 if is_segmented and not {"start", "start_ms"} & set(row) else time("start")) is None:
        return 0, float("inf")
    end, duration = time("end"), None if row.get("end") else time("duration")
    return start, end if end is not None else start + duration if duration is not None else float("inf")


def _are_cut_already(entries: list[Entry]) -> bool:
    """Times may only record where each clip came from. Then each file is as long as its span."""
    if max(Counter(entry.audio for entry in entries).values()) > 1:
        return False
    lengths = [(seconds_in_header(entry.audio), entry) for entry in entries[:: max(len(entries) // 16, 1)]]
    return all(abs(length - (entry.end - entry.start)) < 0.5 or length <= entry.start for length, entry in lengths)


def entries_of(table: Path, folder: Folder, reading: Reading, split: str, from_above: bool = False) -> list[Entry]:
    required = [*REQUIRED, *(field for field, _ in reading.columns)]
    rows, entries = read_rows(table, columns_for(reading), required), []
    is_segmented = any("start" in row for row in rows)
    subfolder = "" if table.parent == folder.root else table.parent.name
    for row in rows:
        name = posixpath.normpath(posixpath.join(subfolder, row["audio"].replace("\\", "/")))
        labels = (
            row.get("speaker", ""),
            row.get("recording", ""),
            SPLIT_OF_NAME.get(row.get("split", "").lower(), "" if row.get("split") else split),
        )
        audio = folder.audio_listed(row["audio"], table, from_above)
        entries.append(Entry(name, audio, row["text"], *labels, *_span(row, table, is_segmented)))
    if all(entry.end == float("inf") and not entry.start for entry in entries):
        return entries
    if _are_cut_already(entries):
        return [entry._replace(start=0, end=float("inf")) for entry in entries]
    listings = Counter(entry.audio for entry in entries)
    return [
        entry._replace(
            # Else one row would be given its whole recording.
            reason="not_aligned"
            if (entry.start, entry.end) == (0, float("inf")) and (row.get("end") or listings[entry.audio] > 1)
            else "",
            utterance_id=row.get("id") or f"{entry.utterance_id}@{entry.start:.3f}",
            recording_id=entry.recording_id or entry.utterance_id,
        )
        for entry, row in zip(entries, rows, strict=True)
    ]


def read_tables(tables: list[Path], folder: Folder, reading: Reading, from_above: bool = False) -> list[Entry] | None:
    """Of several tables, those that list audio must each be one split."""
    listings, near_misses = {}, []
    for table in tables:
        try:
            split = "" if folder.file else split_in(folder.name_of(table))
            listings[table] = split, entries_of(table, folder, reading, split, from_above)
        except NoHeader as error:
            near_misses.append(error)
    if near_misses and (not listings or any(split_in(folder.name_of(table)) for table in set(tables) - set(listings))):
        raise near_misses[0]
    if len(listings) > 1 and not all(split for split, _ in listings.values()):
        names = ", ".join(table.name for table in listings)
        raise XferError(f"{folder.root} has several tables ({names}). Give the path of one.")
    return [entry for _, entries in listings.values() for entry in entries] if listings else None


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    if folder.file:
        is_another_format = folder.file.suffix.lower() in (".eaf", ".textgrid", ".json")
        return None if is_another_format and not reading.format else read_tables([folder.file], folder, reading)
    usual = [f"metadata{suffix}" for suffix in TABLE_SUFFIXES]
    tables = files_named(folder.root, usual) or [
        path for each in folder.split_folders for path in files_named(each, usual)
    ]
    if len({table.parent for table in tables}) < len(tables):
        raise XferError(
            f"{folder.root} has several tables ({', '.join(t.name for t in tables)}). Give the path of one."
        )
    return read_tables(
        tables or [path for path in folder.ending_in(*TABLE_SUFFIXES) if path.parent == folder.root], folder, reading
    )
