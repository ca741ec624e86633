"""The outcome of `xfer score`, for the terminal and for `--json`."""

import math
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from xfer_assets.report.answer import difference, scope
from xfer_assets.report.terminal import records
from xfer_assets.store import Json


def describe_scores(facts: Json, hypotheses: Sequence[Path]) -> tuple[Json, list[str]]:
    lines = []
    for suffix, path in zip(("", "2"), hypotheses, strict=False):
        wer, cer, low, high = (facts[name + suffix] for name in ("wer", "cer", "wer_low", "wer_high"))
        interval = "" if math.isnan(low) else f" (95% interval: {low:.1f} to {high:.1f})"
        lines.append(f"{path}: WER {wer:.2f}{interval}, CER {cer:.2f}, on {facts['utterances']} utterances")
    if "verdict" in facts:
        lines += [difference(facts, "The first", "the second"), scope(facts)]
        tests = "median difference {median_difference:+.2f}, r {rank_biserial:+.3f}, Wilcoxon p {p_wilcoxon:.3g}"
        lines.append(
            f"Taking utterances as independent: {tests}, TOST p {{p_tost:.3g}} ({{paper_label}}).".format(**facts)
        )
    return records(pd.DataFrame([facts]))[0], lines
