"""Choosing the reader for a corpus."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from xfer_assets.corpus.entries import Entry
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.format_names import FORMATS
from xfer_assets.corpus.tables import NoHeader
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading


class NotACorpus(XferError):
    pass


def _reader(format: str) -> ModuleType:
    return import_module(f"xfer_assets.corpus.readers.{format}")


def recognise(corpus: Path, reading: Reading) -> tuple[str, list[Entry]]:
    """The format's name, and the entries."""
    if not corpus.exists():
        raise XferError(f"There is no corpus at {corpus}.")
    folder, near_misses = Folder(corpus), []
    formats = [reading.format] if reading.format else FORMATS
    for format in formats:
        try:
            entries = _reader(format).read(folder, reading)
        except NoHeader as error:
            # A folder of annotation files may have a table that only describes them.
            near_misses.append(error)
            continue
        if entries == []:
            raise XferError(f"{corpus} lists no utterances. Expected {_reader(format).LAYOUT}.")
        if entries:
            if format == "elan" and not reading.format:
                entries += _reader("textgrid").read(folder, reading, without_elan_twin=True) or []
            return format, entries
    layouts = "".join(f"\n  {_reader(format).LAYOUT}" for format in formats)
    hint = (
        ""
        if reading.format
        else "\nIn a study, recordings without transcripts go under `audio`, and plain text under `text`."
    )
    raise NotACorpus(near_misses[0] if near_misses else f"{corpus} is not a corpus. Expected:{layouts}{hint}")


def read_corpus(corpus: Path, reading: Reading | None = None) -> list[Entry]:
    return recognise(corpus, reading or Reading())[1]
