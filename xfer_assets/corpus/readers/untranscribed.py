"""A folder of recordings without transcripts. Each subfolder is taken for a speaker."""

from xfer_assets.corpus.entries import SPLIT_OF_NAME, Entry
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.media import SUFFIXES
from xfer_assets.study.reading import Reading

LAYOUT = "a folder of recordings"


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    recordings = folder.ending_in(*SUFFIXES)
    # One folder that holds everything, such as `clips`, names no speaker. Nor does `train`.
    has_speakers, entries = len({path.parent for path in recordings}) > 1, []
    for path in recordings:
        parts = path.relative_to(folder.root).parent.parts
        split = SPLIT_OF_NAME.get(parts[0].lower(), "") if parts else ""
        speaker = "/".join(parts[bool(split) :]) if has_speakers else ""
        entries.append(Entry(folder.name_of(path), path, "", speaker, corpus_split=split))
    return entries or None
