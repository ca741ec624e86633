"""Word and character errors. Counts are stored; a rate is a ratio of their sums and is never clipped."""

from collections.abc import Sequence

import jiwer
import pandas as pd
from rapidfuzz.distance import Levenshtein

from xfer_assets.corpus.text import normalise, tidy


def _kinds(references: list[str], hypotheses: list[str]) -> dict[str, list[int]]:
    counts = {kind: [0] * len(references) for kind in ("substitute", "delete", "insert", "equal")}
    for row, chunks in enumerate(jiwer.process_words(references, hypotheses).alignments):
        for chunk in chunks:
            counts[chunk.type][row] += max(
                chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx
            )
    return {"substitutions": counts["substitute"], "deletions": counts["delete"], "insertions": counts["insert"]}


def count_errors(references: Sequence[str], hypotheses: Sequence[str]) -> pd.DataFrame:
    """One row for each pair. The `raw_` columns keep case and punctuation."""
    columns: dict[str, list[int]] = {}
    for prefix, clean in (("", normalise), ("raw_", tidy)):
        said, written = [clean(text) for text in references], [clean(text) for text in hypotheses]
        # jiwer's own distance. Its alignments cost many times as much, and only the kinds of error need them.
        words = [text.split() for text in said], [text.split() for text in written]
        for unit, pair in ("word", words), ("character", (said, written)):
            columns[f"{prefix}{unit}s"] = list(map(len, pair[0]))
            columns[f"{prefix}{unit}_errors"] = list(map(Levenshtein.distance, *pair))
        columns |= {} if prefix else _kinds(said, written)
    return pd.DataFrame(columns)


def wer(counts: pd.DataFrame) -> float:
    return 100 * int(counts["word_errors"].sum()) / int(counts["words"].sum())


def cer(counts: pd.DataFrame) -> float:
    return 100 * int(counts["character_errors"].sum()) / int(counts["characters"].sum())
