"""From annotation files beside long recordings to entries."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from xfer_assets.corpus.entries import Entry, split_in
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.readers import doreco
from xfer_assets.corpus.tiers import Tier, choose, describe, utterances_of
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading

MAX_MEGABYTES = 256


class Annotated(NamedTuple):
    tiers: list[Tier]
    audio: Path | None
    offset: float = 0
    """Where in the audio the annotations' time begins."""


def _entries(path: Path, annotated: Annotated, folder: Folder, reading: Reading) -> list[Entry]:
    name, audio = folder.name_of(path.with_suffix("")), annotated.audio or path.with_suffix(".wav")
    if not reading.tier and (units := doreco.from_tiers(annotated.tiers, path.stem, audio)):
        return units
    split = split_in(name.partition("/")[0]) if path.parent != folder.root else ""
    entries = []
    for tier in choose(annotated.tiers, reading.tier, path):
        # A model would otherwise be trained, and tested, on its own output.
        reason = "automatic_transcript" if tier.is_unclaimed_output(reading.tier) else ""
        for start, end, text in utterances_of(tier):
            entry = Entry(f"{name}/{tier.name}@{start:.3f}", audio, text, tier.speaker, name, split, tier=tier.name)
            timed = entry._replace(start=start + annotated.offset, end=end + annotated.offset, reason=reason)
            entries.append(entry._replace(reason="not_aligned") if math.isnan(start + end) else timed)
    return entries


def read_annotations(
    paths: Sequence[Path], parse: Callable[[Path, Folder], Annotated], folder: Folder, reading: Reading
) -> list[Entry] | None:
    """A file that cannot be read, or lacks the tier, is rejected as one row."""
    entries, problems = list[Entry](), []
    for path in paths:
        if path.stat().st_size > MAX_MEGABYTES * 2**20:
            raise XferError(f"{path} is larger than the limit of {MAX_MEGABYTES} MB.")
        try:
            annotated = parse(path, folder)
        # Neither library has one kind of error for a malformed file.
        except Exception as error:
            problems.append(f"{path} cannot be read ({error}). Open it in its own program, and save it again.")
            entries.append(Entry(folder.name_of(path), path, "", reason="unreadable_annotation"))
            continue
        if not (found := _entries(path, annotated, folder, reading)):
            wanted = " or ".join(reading.tier) or "any tier"
            problems.append(f"{path} has no annotation on {wanted}. Its tiers are:{describe(annotated.tiers)}")
        entries += found or [Entry(folder.name_of(path), path, "", reason="no_such_tier")]
    if paths and len(problems) == len(paths):
        raise XferError(problems[0])
    return entries or None
