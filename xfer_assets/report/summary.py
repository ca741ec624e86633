"""The results table, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

ARM = ["experiment", "source", "source_hours", "target_hours"]


def span(table: pd.DataFrame, sign: str = "") -> list[str]:
    ends = table[["low", "high"]].to_numpy(dtype=float)
    return ["" if pd.isna(low) else f"{low:{sign}.1f} to {high:{sign}.1f}" for low, high in ends]


def results_table(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One row of text for each arm, averaged over seeds. The best on validation comes first at each volume."""

    def by_arm(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(source=table["source"].fillna("(baseline)")).set_index(ARM)

    arms, comparisons = by_arm(tables["leaderboard"]), tables["comparisons"]
    gains = by_arm(comparisons[comparisons["comparison"] == "source against baseline"]).reindex(arms.index)
    keys = arms.index.to_frame()
    columns: dict[str, Any] = {
        "experiment": keys["experiment"],
        "target h": keys["target_hours"].map("{:g}".format),
        "source": keys["source"],
        "source h": keys["source_hours"].map(lambda hours: f"{hours:g}" if hours else ""),
        "valid. WER": arms["validation_wer"].map("{:.1f}".format),
        "WER": arms["wer"].map("{:.1f}".format),
        "CER": arms["cer"].map("{:.1f}".format),
        "WER gain": by_arm(tables["gains"])["wer_gain"].map("{:+.1f}".format).reindex(arms.index),
        "its 95% interval": span(gains, "+"),
        "verdict": gains["verdict"],
        "loops": by_arm(tables["results"]).groupby(ARM)["looped_utterances"].sum().astype(str).reindex(arms.index),
    }
    return pd.DataFrame({name: pd.Series(list(column), dtype=object) for name, column in columns.items()}).where(
        pd.notna, ""
    )
