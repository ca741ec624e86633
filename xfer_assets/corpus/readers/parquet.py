"""Parquet shards with the audio in them, as on the Hugging Face hub."""

import base64
import binascii
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath, PureWindowsPath

import pyarrow
import pyarrow.parquet

from xfer_assets.corpus.entries import Entry, split_in
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.readers.audio_folder import COLUMNS, columns_for
from xfer_assets.corpus.tables import NoHeader, find_columns, read_rows
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading

LAYOUT = "Parquet files with an `audio` column"
# AfriVoices KE keeps the text apart, here beside each `audios` folder.
TRANSCRIPTS = "files/transcripts.csv"
_COLUMNS = {field: COLUMNS[field] for field in ("speaker", "recording", "split")} | {
    "text": ("raw_transcription", *COLUMNS["text"]),
    "id": (*COLUMNS["id"], "file_name"),
}
_TRANSCRIPT_COLUMNS = {"name": ("mediaPathId",), "text": ("actualSentence", "transcript", "transcription")}
_BASE64 = re.compile(rb"(?:data:[^,]{0,80},)?(?=[A-Za-z0-9+/\r\n]{64})")
ROWS_AT_ONCE = 16


def is_labelled_shard(name: str) -> bool:
    return name.lower().endswith(".parquet") and not re.search("unlabell?ed", name.lower())


@contextmanager
def _open(shard: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        with pyarrow.parquet.ParquetFile(shard, buffer_size=2**20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise XferError(
            f"{shard} is not a Parquet file that can be read ({error}). Copy or download it again."
        ) from error


def _sound_column(file: pyarrow.parquet.ParquetFile) -> str | None:
    """Whatever its name, the column that holds bytes."""
    for field in file.schema_arrow:
        if pyarrow.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0:
            return f"{field.name}.bytes"
        if pyarrow.types.is_binary(field.type) or pyarrow.types.is_large_binary(field.type):
            return str(field.name)
    return None


def _values(table: pyarrow.Table | pyarrow.RecordBatch) -> list:
    """Of a column that was read alone, which may be one field of a struct."""
    return [next(iter(cell.values())) if isinstance(cell, dict) else cell for cell in table.column(0).to_pylist()]


def sounds_in(shard: Path) -> Iterator[bytes]:
    """Each row's audio file."""
    with _open(shard) as file:
        for batch in file.iter_batches(ROWS_AT_ONCE, columns=[_sound_column(file)], use_threads=False):
            for cell in _values(batch):
                sound = cell.encode() if isinstance(cell, str) else cell or b""
                try:
                    yield base64.b64decode(sound[found.end() :]) if (found := _BASE64.match(sound)) else sound
                except binascii.Error:
                    yield sound


def _transcripts(table: Path) -> dict[str, str]:
    texts: dict[str, str] = {}
    for row in read_rows(table, _TRANSCRIPT_COLUMNS, ("name", "text")):
        # Of two different transcripts of one clip, neither can be trusted.
        name = PureWindowsPath(row["name"]).stem
        texts[name] = row["text"] if texts.get(name, row["text"]) == row["text"] else ""
    return texts


def read_shards(shards: Sequence[Path], root: Path, reading: Reading) -> list[Entry]:
    columns = columns_for(reading, _COLUMNS)
    entries, transcripts = [], cache(_transcripts)
    for shard in shards:
        place, table = PurePosixPath(shard.relative_to(root)), shard.parent.parent / TRANSCRIPTS
        with _open(shard) as file:
            names, rows, sound = file.schema_arrow.names, file.metadata.num_rows, _sound_column(file)
            found = {field: names[at] for field, at in find_columns(names, columns).items()}
            if not sound or not ("text" in found or ("id" in found and table.exists())):
                raise NoHeader(
                    f"{shard} needs audio bytes and text, and has {', '.join(names)}. Name the text under `columns`."
                )
            cells = {
                field: ["" if cell is None else str(cell) for cell in _values(file.read([name]))]
                for field, name in found.items()
            }
        for row in range(rows):
            given = {field: values[row] for field, values in cells.items()}
            text = given["text"] if "text" in given else transcripts(table).get(PureWindowsPath(given["id"]).stem, "")
            labels = given.get("speaker", ""), given.get("recording", ""), split_in(given.get("split") or str(place))
            entries.append(Entry(given.get("id") or f"{place}#{row}", shard, text, *labels, row=row))
    return entries


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    if not reading.format and not folder.file and any(folder.root.glob("[Mm]etadata.[ctjx]*")):
        return None
    shards = [path for path in folder.ending_in(".parquet") if is_labelled_shard(folder.name_of(path))]
    return read_shards(shards, folder.root, reading) if shards else None
