"""One language's folder from a Common Voice release."""

from pathlib import Path

from xfer_assets.corpus.entries import SPLIT_OF_NAME, Entry, files_named
from xfer_assets.corpus.tables import read_rows

LAYOUT = "a Common Voice folder, with validated.tsv and clips/"
TABLES = ("validated.tsv", "train.tsv", "dev.tsv", "test.tsv")
COLUMNS = {"audio": ("path",), "text": ("sentence",), "speaker": ("client_id",)}


def _tables(corpus: Path) -> list[Path]:
    if corpus.is_file():
        return [corpus] if corpus.suffix.lower() == ".tsv" and corpus.stem.lower() != "metadata" else []
    return files_named(corpus, TABLES)


def recognises(corpus: Path) -> bool:
    return any((table.parent / "clips").is_dir() for table in _tables(corpus))


def read(corpus: Path) -> list[Entry]:
    # `validated.tsv` lists the splits' clips again, without saying which split each is in.
    in_splits, validated = list[Entry](), list[Entry]()
    for table in _tables(corpus):
        split = SPLIT_OF_NAME.get(table.stem.lower(), "")
        for row in read_rows(table, COLUMNS, required=("audio", "text", "speaker")):
            clip = table.parent / "clips" / row["audio"]
            entry = Entry(row["audio"], clip, row["text"], row["speaker"], corpus_split=split)
            (in_splits if split else validated).append(entry)
    listed = {entry.utterance_id for entry in in_splits}
    return in_splits + [entry for entry in validated if entry.utterance_id not in listed]
