"""Reading one corpus as a study would, without storing anything."""

import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from xfer_assets.corpus.checks import CHECKS, describe_offences, find_offences
from xfer_assets.corpus.formats import recognise
from xfer_assets.corpus.hub import HubCorpus
from xfer_assets.corpus.ingest import apply_filters, ingest, summarise
from xfer_assets.corpus.ledger import extend_ledger
from xfer_assets.corpus.listing import list_content
from xfer_assets.corpus.splits import apply_ledger
from xfer_assets.errors import XferError
from xfer_assets.store import Json
from xfer_assets.study.reading import Filters, Reading
from xfer_assets.study.settings import Split

HUB_SAMPLE_HOURS = 1
_NEED_A_SPLIT = ("no_speaker_leakage", "no_sentence_leakage", "test_characters_are_in_train")


class Inspection(NamedTuple):
    facts: Json
    lines: list[str]
    dropped: pd.DataFrame


def inspect_corpus(origin: Path | str, reading: Reading, filters: Filters, split: Split | None) -> Inspection:
    """Without `split`, leaks are sought in the corpus's own splits or, if it has none, in the default ones."""
    if isinstance(origin, Path):
        format, entries = recognise(origin, reading)
    else:
        with tempfile.TemporaryDirectory() as notes:
            (sample := HubCorpus(origin, HUB_SAMPLE_HOURS, False)).fetch(Path(notes))
            format, entries = f"parquet, a sample of {HUB_SAMPLE_HOURS} h", sample.read(Path(notes), reading) or []
    readable, unreadable = ingest(list_content(entries, reading=reading), store=None)
    kept, filtered = apply_filters(readable, filters)
    dropped, placed = pd.concat([unreadable, filtered], ignore_index=True), None
    if not split:
        split = Split(by="corpus", shared_sentences=True) if {"train", "test"} <= set(kept["corpus_split"]) else Split()
    # A few clips cannot be split, and can still be inspected.
    with suppress(XferError):
        placed = apply_ledger(extend_ledger(None, kept, split), kept, split)[0] if len(kept) > 2 else None
    offences = find_offences(kept, dropped, placed) if len(kept) else {}
    checked = [name for name in CHECKS if len(kept) and (placed is not None or name not in _NEED_A_SPLIT)]
    facts = {"format": format, "tiers": dict(Counter(entry.tier for entry in entries if entry.tier))} | summarise(
        kept, dropped
    )
    facts["checks"] = {name: {"passed": name not in offences} | offences.get(name, {}) for name in checked}
    facts["samples"] = kept[["utterance_id", "speaker", "duration", "text"]][:: max(len(kept) // 3, 1)][:3].to_dict(
        "records"
    )
    facts["rejections"] = dropped[["utterance_id", "reason"]].to_dict("records")
    lines = ["format: {format}\nutterances: {utterances}\nhours: {hours:.2f}\nspeakers: {speakers}".format(**facts)]
    lines += [f"tiers: {', '.join(facts['tiers'])}"] if facts["tiers"] else []
    lines += [f"  {row['utterance_id']} ({row['duration']:.1f} s): {row['text'][:80]}" for row in facts["samples"]]
    for reason, rows in dropped.groupby("reason"):
        lines.append(f"rejected, {reason}: {len(rows)} (such as {', '.join(rows['utterance_id'][:3])})")
    lines += [f"check {line}" for line in describe_offences(offences)]
    return Inspection(facts, [*lines, f"{len(checked) - len(offences)} of {len(checked)} checks pass."], dropped)
