"""A table beside audio files: the Hugging Face audio-folder layout."""

import posixpath
from pathlib import Path

from xfer_assets.corpus.entries import SPLIT_OF_NAME, Entry, files_named
from xfer_assets.corpus.tables import read_rows
from xfer_assets.errors import XferError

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


def read(corpus: Path) -> list[Entry]:
    tables, entries = _tables(corpus), []
    if len({table.parent for table in tables}) < len(tables):
        raise XferError(f"{corpus} has several tables ({', '.join(t.name for t in tables)}). Give the path of one.")
    for table in tables:
        subfolder = table.parent.name if corpus not in (table, table.parent) else ""
        for row in read_rows(table, COLUMNS, REQUIRED):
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
