"""Clips that each have their transcript in a file beside them."""

from xfer_assets.corpus.entries import Entry
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.readers import untranscribed
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading
from xfer_assets.text_files import read_text

LAYOUT = "audio files, each with a .txt or .lab of the same name"


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    entries = []
    for entry in untranscribed.read(folder, reading) or []:
        # A clip that is kept in two formats is one utterance.
        if folder.beside(entry.audio) != entry.audio:
            entries.append(entry._replace(reason="duplicate_audio"))
        elif transcript := folder.beside(entry.audio, (".lab", ".txt")):
            try:
                entries.append(entry._replace(text=read_text(transcript, 1)))
            except XferError:
                entries.append(entry._replace(reason="transcript_not_utf8"))
        else:
            entries.append(entry)
    return entries if any(entry.text or entry.reason == "transcript_not_utf8" for entry in entries) else None
