"""A table beside audio files: the Hugging Face audio-folder layout."""

import json
import posixpath
from pathlib import Path

from xfer_assets.corpus.entries import SPLIT_OF_NAME, Entry, files_named
from xfer_assets.corpus.tables import MAX_TABLE_MEGABYTES, find_columns, read_rows
from xfer_assets.errors import XferError
from xfer_assets.text_files import read_text

LAYOUT = "a metadata.csv, .tsv or .jsonl beside the audio"
TABLES = ("metadata.csv", "metadata.tsv", "metadata.jsonl")
COLUMNS = {
    "audio": ("file_name", "filename", "audio_filepath", "audio_path", "path", "audio", "file"),
    "text": ("transcription", "transcript", "sentence", "text"),
    "speaker": ("speaker_id", "speaker", "client_id"),
    "recording": ("recording_id", "recording", "session"),
    "split": ("split",),
}
REQUIRED = ("audio", "text")


def _tables(corpus: Path) -> list[Path]:
    if corpus.is_file():
        return [corpus]
    split_folders = [folder for folder in files_named(corpus, SPLIT_OF_NAME) if folder.is_dir()]
    return files_named(corpus, TABLES) or [table for folder in split_folders for table in files_named(folder, TABLES)]


def recognises(corpus: Path) -> bool:
    return bool(_tables(corpus))


def _json_rows(table: Path) -> list[dict[str, str]]:
    rows = []
    for number, line in enumerate(read_text(table, MAX_TABLE_MEGABYTES).split("\n"), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError) as error:
            raise XferError(f"{table}, line {number}: not JSON ({error}).") from error
        values = list(record.values()) if isinstance(record, dict) else []
        row = {field: values[at] or "" for field, at in find_columns(list(record) if values else [], COLUMNS).items()}
        if not set(REQUIRED) <= set(row) or not all(isinstance(value, str) for value in row.values()):
            raise XferError(f"{table}, line {number}: expected an object with `file_name` and `transcription` as text.")
        rows.append(row)
    return rows


def read(corpus: Path) -> list[Entry]:
    tables, entries = _tables(corpus), []
    if len({table.parent for table in tables}) < len(tables):
        raise XferError(f"{corpus} has several tables ({', '.join(t.name for t in tables)}). Give the path of one.")
    for table in tables:
        subfolder = table.parent.name if corpus not in (table, table.parent) else ""
        for row in _json_rows(table) if table.suffix.lower() == ".jsonl" else read_rows(table, COLUMNS, REQUIRED):
            file_name = row["audio"].replace("\\", "/")
            entries.append(
                Entry(
                    utterance_id=posixpath.normpath(posixpath.join(subfolder, file_name)),
                    audio=table.parent / file_name,
                    text=row["text"],
                    speaker=row.get("speaker", ""),
                    recording_id=row.get("recording", ""),
                    corpus_split=SPLIT_OF_NAME.get((row.get("split") or subfolder).lower(), ""),
                )
            )
    return entries
