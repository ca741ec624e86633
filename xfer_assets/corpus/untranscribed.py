"""A folder of recordings without transcripts. Each subfolder is taken for a speaker."""

from pathlib import Path

from xfer_assets.corpus.entries import Entry

LAYOUT = "a folder of WAV, FLAC, MP3, Ogg or Opus files"
SUFFIXES = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff"}


def recognises(corpus: Path) -> bool:
    return corpus.is_dir()


def read(corpus: Path) -> list[Entry]:
    found = (path.relative_to(corpus) for path in corpus.rglob("*") if path.suffix.lower() in SUFFIXES)
    names = sorted(name for name in found if not any(part.startswith(".") for part in name.parts))
    # One folder that holds everything, such as `clips`, names no speaker.
    has_speakers = len({name.parent for name in names}) > 1
    return [
        Entry(name.as_posix(), corpus / name, "", name.parent.as_posix() if has_speakers and name.parent.parts else "")
        for name in names
    ]
