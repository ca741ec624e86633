"""NeMo's manifests: JSON Lines under the suffix `.json`."""

from xfer_assets.corpus.entries import Entry
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.readers.audio_folder import read_tables
from xfer_assets.study.reading import Reading

LAYOUT = "NeMo manifests, with `audio_filepath` and `text` on each line"


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    manifests = []
    for path in folder.ending_in(".json", ".jsonl"):
        with path.open("rb") as file:
            if folder.file or b'"audio_filepath"' in file.read(2**16):
                manifests.append(path)
    return read_tables(manifests, folder, reading, from_above=True)
