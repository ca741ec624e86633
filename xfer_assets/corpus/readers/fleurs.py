"""One language of FLEURS: a table without a header for each split."""

import re

from xfer_assets.corpus.entries import Entry, split_in
from xfer_assets.corpus.files import Folder, files_named
from xfer_assets.corpus.tables import MAX_TABLE_MEGABYTES, unquote
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading
from xfer_assets.text_files import read_text

LAYOUT = "a FLEURS folder, with train.tsv and audio/train/"
# The sentence's number, the file, the text as written, and then other forms of it. It names no speakers.
_ROW = re.compile(r"\d+\t([^\t]+\.wav)\t([^\t]*)\t[^\t]*\t[^\t]*\t\d+\t\w*\s*")


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    entries = []
    for table in (
        folder.ending_in(".tsv") if folder.file else files_named(folder.root, ("train.tsv", "dev.tsv", "test.tsv"))
    ):
        lines = [
            (number, line)
            for number, line in enumerate(read_text(table, MAX_TABLE_MEGABYTES).split("\n"), 1)
            if line.strip()
        ]
        rows = [(number, _ROW.fullmatch(line)) for number, line in lines]
        if not any(row for _, row in rows):
            return None
        clips = next(
            (place / table.stem for place in (folder.root / "audio", folder.root) if (place / table.stem).is_dir()),
            None,
        )
        if not clips:
            raise XferError(f"{folder.root} has no audio/{table.stem}/. Unpack audio/{table.stem}.tar.gz there.")
        for number, row in rows:
            if not row:
                raise XferError(f"{table}, line {number}: not the seven tab-separated cells of a FLEURS row.")
            entries.append(
                Entry(f"{table.stem}/{row[1]}", clips / row[1], unquote(row[2]), corpus_split=split_in(table.stem))
            )
    return entries or None
