"""Choosing the reader for a corpus."""

from pathlib import Path

from xfer_assets.corpus import audio_folder, common_voice, untranscribed
from xfer_assets.corpus.entries import Entry
from xfer_assets.errors import XferError

# The more particular layout comes first.
READERS = {"common_voice": common_voice, "audio_folder": audio_folder}


def read_corpus(corpus: Path, format: str | None = None) -> list[Entry]:
    if not corpus.exists():
        raise XferError(f"There is no corpus at {corpus}.")
    readers = [(READERS | {"untranscribed": untranscribed})[format]] if format else list(READERS.values())
    reader = next((reader for reader in readers if reader.recognises(corpus)), None)
    if reader is None:
        hint = (
            ""
            if format
            else " In a study, recordings without transcripts go under `audio`, and plain text under `text`."
        )
        raise XferError(f"{corpus} is not a corpus. Expected {' or '.join(each.LAYOUT for each in readers)}.{hint}")
    entries = reader.read(corpus)
    if not entries:
        raise XferError(f"{corpus} lists no utterances. Expected {reader.LAYOUT}.")
    return entries
