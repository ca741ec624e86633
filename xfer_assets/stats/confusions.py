"""What a model gets wrong most often, and transcripts aligned with their references."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

import jiwer
import pandas as pd

from xfer_assets.corpus.text import normalise

Pairs = list[tuple[str, str]]
"""What was said and what was written. One is empty for a deletion or an insertion."""


def _aligned(output: jiwer.WordOutput | jiwer.CharacterOutput) -> Iterator[Pairs]:
    for said, written, chunks in zip(output.references, output.hypotheses, output.alignments, strict=True):
        sides = ((said[at.ref_start_idx : at.ref_end_idx], written[at.hyp_start_idx : at.hyp_end_idx]) for at in chunks)
        yield [pair for left, right in sides for pair in zip_longest(left, right, fillvalue="")]


def _texts(scores: pd.DataFrame) -> tuple[list[str], list[str]]:
    return list(scores["reference"].map(normalise)), list(scores["hypothesis"].map(normalise))


def align_words(scores: pd.DataFrame) -> list[Pairs]:
    return list(_aligned(jiwer.process_words(*_texts(scores))))


def common_errors(scores: pd.DataFrame, count: int) -> pd.DataFrame:
    rows, texts = [], _texts(scores)
    for unit, align in ("word", jiwer.process_words), ("character", jiwer.process_characters):
        wrong = Counter(pair for pairs in _aligned(align(*texts)) for pair in pairs if pair[0] != pair[1])
        rows += [(unit, *pair, times) for pair, times in wrong.most_common(count)]
    return pd.DataFrame(rows, columns=["unit", "said", "written", "times"])
