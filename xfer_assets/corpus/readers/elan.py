"""ELAN's annotation files."""

import math
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pympi import Eaf

from xfer_assets.corpus.annotations import Annotated, read_annotations
from xfer_assets.corpus.entries import Entry
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.tiers import Span, Tier
from xfer_assets.study.reading import Reading

LAYOUT = "ELAN files (.eaf) with their recordings"
MAX_NESTING = 32


def _tiers(document: Any) -> list[Tier]:
    """pympi's own accessors raise on a tier that hangs from a dependent tier."""
    aligned = {name: note for tier in document.tiers.values() for name, note in tier[0].items()}
    parents = {name: note[0] for tier in document.tiers.values() for name, note in tier[1].items()}

    def time(slot: str) -> float:
        return math.nan if document.timeslots[slot] is None else document.timeslots[slot] / 1000

    def anchor(name: str) -> str:
        for _ in range(MAX_NESTING):
            if (name := parents.get(name, name)) in aligned:
                return name
        raise ValueError(f"the annotation {name} depends on nothing that has a time")

    tiers = []
    for name, (own, dependent, attributes, _) in document.tiers.items():
        # Subdivisions without times of their own are put together again.
        texts = {key: [note[2]] for key, note in own.items()}
        following = {note[2]: key for key, note in dependent.items() if note[2]}
        for key in (key for key, note in dependent.items() if not note[2]):
            while key in dependent:
                texts.setdefault(anchor(key), []).append(dependent[key][1])
                key = following.pop(key, None)
        spans, last_slot = list[Span](), None
        for key, parts in texts.items():
            first, last = aligned[key][:2]
            if first == last_slot and math.isnan(time(first)):
                spans[-1] = Span(spans[-1].start, time(last), " ".join([spans[-1].text, *parts]))
            else:
                spans.append(Span(time(first), time(last), " ".join(parts)))
            last_slot = last
        spans = sorted(
            (span for span in spans if span.text.strip()), key=lambda span: (math.isnan(span.start), span.start)
        )
        tiers.append(Tier(name, spans, attributes["LINGUISTIC_TYPE_REF"], attributes.get("PARTICIPANT", "")))
    return tiers


def _media(document: Any, path: Path, folder: Folder) -> tuple[Path | None, float]:
    """The paths in the file are usually from another computer."""
    links = sorted(document.media_descriptors, key=lambda link: not link.get("MIME_TYPE", "").startswith("audio"))
    for link in links:
        absolute = unquote(link.get("MEDIA_URL", "")).removeprefix("file://").removeprefix("file:").replace("\\", "/")
        relative = unquote(link.get("RELATIVE_MEDIA_URL", "")).removeprefix("file:").replace("\\", "/")
        places = [
            path.parent / name
            for name in (relative, Path(absolute).name, absolute)
            if name and not name.startswith("//")
        ]
        found = next((place for place in map(folder.existing, places) if place and place.is_file()), None)
        if (
            found := found
            or folder.beside(path.parent / (Path(absolute).name or path.name))
            or folder.recording_named(absolute)
        ):
            return found, int(link.get("TIME_ORIGIN", 0)) / 1000
    offset = int(links[0].get("TIME_ORIGIN", 0)) / 1000 if links else 0
    return folder.beside(path) or folder.recording_named(path.stem), offset


def _parse(path: Path, folder: Folder) -> Annotated:
    document = Eaf(path, suppress_version_warning=True)
    return Annotated(_tiers(document), *_media(document, path, folder))


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    return read_annotations(folder.ending_in(".eaf"), _parse, folder, reading)
