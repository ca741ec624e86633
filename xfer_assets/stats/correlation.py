"""Whether similarity to the target predicts a source's error rate, and what following each measure would have cost."""

import math
from collections.abc import Iterator
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from xfer_assets.similarity.kinds import DISTANCES
from xfer_assets.stats.paired import DECIMALS, holm

MIN_SOURCES = 3
MAX_EXACT, RANDOM_ORDERS = 8, 19_999
CONDITION = ["experiment", "target", "source_hours", "target_hours"]


@cache
def _orders(n: int) -> np.ndarray:
    """All of them or, with the observed one first, a seeded sample."""
    if n <= MAX_EXACT:
        return np.array(list(permutations(range(n))))
    return np.vstack(
        [np.arange(n), np.random.default_rng(0).permuted(np.tile(np.arange(n), (RANDOM_ORDERS, 1)), axis=1)]
    )


@cache
def _spearman_of_ranks(left: tuple[float, ...], right: tuple[float, ...]) -> tuple[float, float]:
    x, y = np.array(left) - np.mean(left), np.array(right) - np.mean(right)
    if not (scale := math.sqrt((x @ x) * (y @ y))):
        return math.nan, math.nan
    products = y[_orders(len(y))] @ x
    return float(products[0] / scale), float(np.mean(np.abs(products) >= abs(products[0])))


def spearman(left: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Rho and its two-sided permutation p. Neither exists if one side is constant."""
    ranks = sorted(zip(rankdata(left.round(12)), rankdata(right.round(DECIMALS)), strict=True))
    return _spearman_of_ranks(*zip(*ranks, strict=True))


def oriented(similarities: pd.DataFrame) -> pd.DataFrame:
    """A row for each language and a column for each measure, on which more is closer."""
    closeness = similarities["score"].mask(similarities["kind"].isin(DISTANCES), -similarities["score"])
    return similarities.assign(closeness=closeness).pivot(index="language", columns="measure", values="closeness")


def _measured(
    leaderboard: pd.DataFrame, closeness: pd.DataFrame
) -> Iterator[tuple[dict[str, Any], pd.DataFrame, pd.Series]]:
    """Chains and controls are no language, so they have no similarity."""
    sources = leaderboard[leaderboard["source"].isin(closeness.index)]
    # With `source_hours: all` each source has hours of its own, and they are still one condition.
    count = sources.groupby("experiment")["source"].transform("nunique")
    is_shared = sources.groupby(CONDITION)["source"].transform("size") == count
    for labels, arms in sources.assign(source_hours=sources["source_hours"].where(is_shared)).groupby(
        CONDITION, dropna=False
    ):
        arms = arms.set_index("source")
        for measure, scores in closeness.loc[arms.index].items():
            yield dict(zip(CONDITION, labels, strict=True)) | {"measure": measure}, arms, scores.dropna()


def correlate(leaderboard: pd.DataFrame, closeness: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for labels, arms, scores in _measured(leaderboard, closeness):
        for metric in ("wer", "cer") if len(scores) >= MIN_SOURCES else ():
            rho, p = spearman(scores.to_numpy(), arms[metric].loc[scores.index].to_numpy())
            rows.append(labels | {"metric": metric, "n": len(scores), "rho": rho, "p": p})
    table = pd.DataFrame(rows, columns=[*CONDITION, "measure", "metric", "n", "rho", "p"]).dropna(subset="rho")
    adjusted = table.groupby([*CONDITION, "metric"], dropna=False)["p"].transform(lambda p: holm(p.to_numpy()))
    return table.assign(p_holm=adjusted, exact=table["n"] <= MAX_EXACT)


def advice(leaderboard: pd.DataFrame, closeness: pd.DataFrame) -> pd.DataFrame:
    """Sources that tie for first are taken to be equally likely choices."""
    rows = []
    for labels, arms, scores in _measured(leaderboard, closeness):
        if len(scores) > 1:
            first, lost = scores.index[scores.round(12) == scores.round(12).max()], arms["wer"] - arms["wer"].min()
            rows.append([*labels.values(), " ".join(first), lost.idxmin(), lost[first].mean(), lost.mean()])
    return pd.DataFrame(
        rows, columns=[*CONDITION, "measure", "first_choice", "best_source", "wer_lost", "wer_lost_by_chance"]
    )
