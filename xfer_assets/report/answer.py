"""The answer in words: which source, whether it helps, and which model."""

import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from xfer_assets.schemas import CONTROL
from xfer_assets.stats.comparison import MIN_UTTERANCES
from xfer_assets.store import Json

Row = Mapping[Any, Any]


def chosen_arms(leaderboard: pd.DataFrame) -> pd.DataFrame:
    """Each experiment's best arm on validation at its largest target volume. The best of all comes first."""
    best = leaderboard[leaderboard["place"] == 1].sort_values("target_hours").groupby("experiment").tail(1)
    return best.sort_values(["validation_wer", "validation_cer", "experiment"])


def difference(row: Row, system: str, rival: str) -> str:
    """One comparison as a sentence."""
    outcome = {
        "better": f"{system} is better than {rival}",
        "worse": f"{system} is worse than {rival}",
        "equivalent": f"{system} is equivalent to {rival}, within {row['bound']:g} points",
        "inconclusive": f"It is inconclusive whether {system[0].lower() + system[1:]} differs from {rival}",
    }[row["verdict"]]
    gain, *ends = (
        f"{abs(row[key]):.1f}{unit} {'lower' if row[key] >= 0 else 'higher'}"
        for key, unit in (("gain", " points"), ("high", ""), ("low", ""))
    )
    interval = "" if math.isnan(row["low"]) else f" (95% interval: {' to '.join(ends)})"
    return f"{outcome}: its test WER is {gain}{interval}."


def scope(row: Row) -> str:
    """What a verdict covers, and what it does not."""
    if math.isnan(row["low"]):
        return f"With under {MIN_UTTERANCES} utterances, the test set is too small for any verdict."
    if row["resampled"] == "speakers":
        voices = f"The verdict covers new speakers like these {row['speakers']}."
    else:
        whose = {0: "unnamed speakers", 1: "one speaker"}.get(row["speakers"], f"{row['speakers']} speakers")
        voices = f"The verdict covers new utterances by the test set's {whose}, and not new voices."
    if row["seeds"] > 1:
        training = f"It allows for the luck of training, judged from {row['seeds']} seeds."
        training += " Two seeds make the interval very wide; a third would narrow it most." * (row["seeds"] == 2)
        limit = f" ({row['test_set_detectable_gain']:.1f} with very many seeds)"
    else:
        training, limit = "It is about these particular models: training again with another seed could change it.", ""
    smallest = f"The smallest gain that would usually be detected is {row['detectable_gain']:.1f} points{limit}."
    return f"{voices} {training} {smallest}"


def _answer(best: Row, headline: Row | None, rates: str) -> Json:
    having = f"With {best['target_hours']:g} h of {best['target']}"
    if headline is None:
        first, second = f"{having}, no source has been tested.", "So there is no gain to test."
    else:
        source = f"{headline['source'].replace('+', ' and then ')} ({headline['source_hours']:g} h)"
        if pd.isna(best["source"]) or best["source"].startswith(CONTROL):
            longer: str = "" if pd.isna(best["source"]) else " and training for longer"
            first = f"{having}, using no source{longer} is best on validation, and the best source is {source}."
        else:
            first = f"{having}, the best source on validation is {source}."
        second = difference(headline, "Adapting on it first", "the baseline")
    third = f"The recommended model gets {rates}, and `xfer export` writes it out."
    return {
        "experiment": best["experiment"],
        "target": best["target"],
        "text": " ".join([first, second, third]),
        "verdict": headline and headline["verdict"],
        "scope": scope(headline) if headline else "",
        "model": best["best_model"],
    }


def answers(tables: Mapping[str, pd.DataFrame]) -> list[Json]:
    """Three sentences for each experiment."""
    comparisons, results = tables["comparisons"], tables["results"].set_index(["experiment", "model"])
    headlines = {row["experiment"]: row for row in comparisons[comparisons["headline"]].to_dict("records")}
    found = []
    for best in chosen_arms(tables["leaderboard"]).to_dict("records"):
        own = results.loc[[(best["experiment"], best["best_model"])]].iloc[0]
        rates = f"{own['wer']:.1f}% of the test words wrong (WER) and {own['cer']:.1f}% of the characters (CER)"
        found.append(_answer(best, headlines.get(best["experiment"]), rates))
    return found
