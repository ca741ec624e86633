"""Writing a recording's transcript as text, for ELAN, or for Praat."""

import mimetypes
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from praatio import textgrid
from pympi import Eaf

from xfer_assets.corpus.tiers import AUTOMATIC

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Segment(NamedTuple):
    start: float
    end: float
    text: str


class Transcript(NamedTuple):
    recording: Path
    seconds: float
    segments: list[Segment]


def _text(transcript: Transcript, path: Path) -> None:
    path.write_text("".join(f"{segment.text}\n" for segment in transcript.segments), encoding="utf-8")


def _elan(transcript: Transcript, path: Path) -> None:
    document, recording = Eaf(author="xfer"), transcript.recording.resolve()
    document.rename_tier("default", AUTOMATIC)
    kind = "audio/x-wav" if recording.suffix.lower() == ".wav" else mimetypes.guess_type(recording)[0] or "audio/*"
    relative = Path(os.path.relpath(recording, path.parent.resolve())).as_posix()
    document.add_linked_file(recording.as_uri(), f"./{quote(relative)}", kind)
    for start, end, text in transcript.segments:
        document.add_annotation(AUTOMATIC, round(1000 * start), round(1000 * end), _NOT_IN_XML.sub("", text))
    # ELAN numbers new annotations from here, and pympi leaves it at 0.
    document.properties = [("lastUsedAnnotationId", document.maxaid)]
    document.to_file(path)


def _praat(transcript: Transcript, path: Path) -> None:
    grid = textgrid.Textgrid(0, transcript.seconds)
    grid.addTier(textgrid.IntervalTier(AUTOMATIC, transcript.segments, 0, transcript.seconds))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


WRITERS = {"text": (".txt", _text), "elan": (".eaf", _elan), "textgrid": (".TextGrid", _praat)}
