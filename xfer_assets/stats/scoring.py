"""Scoring any system's transcripts, from files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from xfer_assets.corpus.readers.audio_folder import COLUMNS
from xfer_assets.corpus.tables import MAX_TABLE_MEGABYTES, TABLE_SUFFIXES, read_rows
from xfer_assets.corpus.text import normalise, tidy
from xfer_assets.errors import XferError
from xfer_assets.stats.comparison import System, compare, judge, wer_interval
from xfer_assets.stats.error_counts import cer, count_errors, wer
from xfer_assets.text_files import read_text

_IDS = ("utterance_id", "utt_id", "id", "utt", "utterance", "key", *COLUMNS["audio"])
_REFERENCE, _HYPOTHESIS = ("reference", "ref"), ("hypothesis", "hyp", "prediction", "pred_text")
# Aligning two texts takes time that grows with the product of their lengths.
MAX_CHARACTERS = 100_000


def _table(path: Path, text_names: tuple[str, ...]) -> pd.DataFrame:
    columns = {"id": _IDS, "text": (*text_names, *COLUMNS["text"]), "speaker": COLUMNS["speaker"]}
    return pd.DataFrame(read_rows(path, columns, ("id", "text")), columns=list(columns)).fillna("")


def _lines(paths: Sequence[Path], ids: bool | None) -> list[pd.DataFrame]:
    files = [
        [tidy(line) for line in read_text(path, MAX_TABLE_MEGABYTES).removesuffix("\n").split("\n")] for path in paths
    ]
    written = [[line for line in lines if line] for lines in files]
    keyed = [pd.DataFrame([line.partition(" ")[::2] for line in lines], columns=["id", "text"]) for lines in written]
    if ids:
        return keyed
    firsts = keyed[0]["id"]
    numbered = sum(bool(re.search(r"\d", first)) for first in firsts)
    if ids is None and len(firsts) > 1 and firsts.is_unique and numbered >= max(len(firsts) - 1, 2):
        raise XferError(
            f"The lines of {paths[0]} seem to begin with ids, such as '{firsts[1]}'. Give --ids or --no-ids."
        )
    # An empty line is an empty transcript, unless the files agree only without them.
    if len(set(map(len, files))) > 1:
        if len(set(map(len, written))) > 1:
            counts = " and ".join(f"{path} has {len(lines)}" for path, lines in zip(paths, files, strict=True))
            raise XferError(f"The files must have a line for each utterance, but {counts}.")
        files = written
    return [pd.DataFrame({"id": range(1, len(lines) + 1), "text": lines}).astype(str) for lines in files]


def read_transcripts(paths: Sequence[Path], ids: bool | None) -> list[pd.DataFrame]:
    """The reference and each hypothesis, with the same ids in the same order."""
    are_tables = [path.suffix.lower() in TABLE_SUFFIXES and not ids for path in paths]
    if len(set(are_tables)) > 1:
        raise XferError("Give every file as a table with ids, or every file as plain lines.")
    if are_tables[0]:
        tables = [_table(path, _HYPOTHESIS if index else _REFERENCE) for index, path in enumerate(paths)]
    else:
        tables = _lines(paths, ids)
    tables = [table.set_index(table["id"].map(tidy)) for table in tables]
    for path, table in zip(paths, tables, strict=True):
        for repeated in table.index[table.index.duplicated()]:
            raise XferError(f"{path} has the id '{repeated}' more than once.")
        for lone in sorted(set(table.index) ^ set(tables[0].index)):
            raise XferError(f"{paths[0]} and {path} are different test sets: only one has the id '{lone}'.")
        for name in table.index[table["text"].map(len) > MAX_CHARACTERS]:
            raise XferError(f"{path}: transcript {name} has over {MAX_CHARACTERS:,} characters. Split it up.")
    if not any(map(normalise, tables[0]["text"])):
        raise XferError(f"{paths[0]} has no words.")
    return [table.loc[tables[0].index] for table in tables]


def score_files(paths: Sequence[Path], ids: bool | None, bound: float) -> dict[str, Any]:
    reference, *hypotheses = read_transcripts(paths, ids)
    labels = {"utterance_id": list(reference.index), "speaker": list(reference.get("speaker", [""] * len(reference)))}
    facts: dict[Any, Any] = {"utterances": len(reference)}
    systems = []
    for suffix, hypothesis in zip(("", "2"), hypotheses, strict=False):
        counts = count_errors(list(reference["text"]), list(hypothesis["text"]))
        systems.append(System.of(counts.assign(**labels)))
        raw = counts.filter(like="raw_").rename(columns=lambda name: name.removeprefix("raw_"))
        rates = {"wer": wer(counts), "cer": cer(counts), "raw_wer": wer(raw), "raw_cer": cer(raw)}
        rates |= {f"wer_{side}": value for side, value in wer_interval(systems[-1]).items()}
        facts |= {name + suffix: value for name, value in rates.items()}
    if len(systems) == 2:
        facts |= judge(pd.DataFrame([compare(systems[0], systems[1], bound)])).iloc[0].to_dict()
    return facts
