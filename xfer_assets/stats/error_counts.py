"""Word and character errors. Counts are stored; a rate is a ratio of their sums and is never clipped."""

from collections.abc import Sequence

import jiwer
import pandas as pd

from xfer_assets.corpus.text import normalise, tidy


def _alignment_counts(alignments: list[list[jiwer.AlignmentChunk]]) -> pd.DataFrame:
    rows = []
    for chunks in alignments:
        row = {"equal": 0, "substitute": 0, "delete": 0, "insert": 0}
        for chunk in chunks:
            row[chunk.type] += max(chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx)
        rows.append(row)
    counts = pd.DataFrame(rows)
    return counts.assign(
        length=counts["equal"] + counts["substitute"] + counts["delete"],
        errors=counts["substitute"] + counts["delete"] + counts["insert"],
    )


def count_errors(references: Sequence[str], hypotheses: Sequence[str]) -> pd.DataFrame:
    """One row for each pair. The `raw_` columns keep case and punctuation."""
    columns: dict[str, pd.Series] = {}
    for prefix, clean in (("", normalise), ("raw_", tidy)):
        pair = [clean(text) for text in references], [clean(text) for text in hypotheses]
        words = _alignment_counts(jiwer.process_words(*pair).alignments)
        characters = _alignment_counts(jiwer.process_characters(*pair).alignments)
        columns |= {
            f"{prefix}words": words["length"],
            f"{prefix}word_errors": words["errors"],
            f"{prefix}characters": characters["length"],
            f"{prefix}character_errors": characters["errors"],
        }
        if not prefix:
            columns |= {
                "substitutions": words["substitute"],
                "deletions": words["delete"],
                "insertions": words["insert"],
            }
    return pd.DataFrame(columns)


def wer(counts: pd.DataFrame) -> float:
    return 100 * int(counts["word_errors"].sum()) / int(counts["words"].sum())


def cer(counts: pd.DataFrame) -> float:
    return 100 * int(counts["character_errors"].sum()) / int(counts["characters"].sum())
