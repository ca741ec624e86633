"""One language's folder from a Common Voice release."""

from xfer_assets.corpus.entries import SPLIT_OF_NAME, Entry
from xfer_assets.corpus.files import Folder, files_named
from xfer_assets.corpus.tables import read_rows
from xfer_assets.study.reading import Reading

LAYOUT = "a Common Voice folder, with validated.tsv and clips/"
TABLES = ("validated.tsv", "train.tsv", "dev.tsv", "test.tsv")
COLUMNS = {"audio": ("path",), "text": ("sentence",), "speaker": ("client_id",)}


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    tables = (
        [path for path in folder.ending_in(".tsv") if path.stem.lower() != "metadata"]
        if folder.file
        else files_named(folder.root, TABLES)
    )
    if not tables or not (folder.root / "clips").is_dir():
        return None
    # `validated.tsv` lists the splits' clips again, without saying which split each is in.
    in_splits, validated = list[Entry](), list[Entry]()
    for table in tables:
        split = SPLIT_OF_NAME.get(table.stem.lower(), "")
        for row in read_rows(table, COLUMNS, required=("audio", "text", "speaker")):
            # The first releases leave out the suffix.
            clip = folder.root / "clips" / (row["audio"] if "." in row["audio"] else f"{row['audio']}.mp3")
            entry = Entry(row["audio"], clip, row["text"], row["speaker"], corpus_split=split)
            (in_splits if split else validated).append(entry)
    listed = {entry.utterance_id for entry in in_splits}
    return in_splits + [entry for entry in validated if entry.utterance_id not in listed]
