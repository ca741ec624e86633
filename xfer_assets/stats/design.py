"""The comparisons that a study's grid calls for."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd

from xfer_assets.schemas import CONTROL, Comparisons
from xfer_assets.stats.comparison import System, compare, judge


class Arm(NamedTuple):
    experiment: str
    target: str
    source: str | None
    source_group: str | None
    source_hours: float
    target_hours: float


def is_transfer(sources: pd.Series) -> pd.Series:
    return sources.notna() & ~sources.astype(str).str.startswith(CONTROL)


def headline_arms(leaderboard: pd.DataFrame) -> pd.DataFrame:
    """For each experiment that has sources, the one that validation chooses at its largest target volume."""
    at_most = leaderboard["target_hours"] == leaderboard.groupby("experiment")["target_hours"].transform("max")
    return leaderboard[at_most & is_transfer(leaderboard["source"])].sort_values("place").groupby("experiment").head(1)


def _pairs(arms: Mapping[Arm, System], lenders: Mapping[str, str]) -> Iterator[tuple[dict[str, Any], System, System]]:
    groups: dict[tuple[str, float, str | None], list[System]] = {}
    for arm, system in arms.items():
        groups.setdefault((arm.experiment, arm.target_hours, arm.source_group), []).append(system)
    for arm, system in arms.items():
        if arm.source and not arm.source.startswith(CONTROL):
            baseline = arm._replace(source=None, source_group=None, source_hours=0)
            control = arm._replace(source=CONTROL + arm.source, source_group=None)
            for name, rival in ("baseline", baseline), ("control", control):
                if rival in arms:
                    yield arm._asdict() | {"comparison": f"source against {name}"}, system, arms[rival]
        elif arm.source is None:
            related, unrelated = (
                groups.get((arm.experiment, arm.target_hours, group))
                or groups.get((lenders.get(arm.experiment, ""), arm.target_hours, group))
                for group in ("related", "unrelated")
            )
            for name, rivals in ("unrelated", unrelated), ("baseline", [system]):
                if related and rivals:
                    labels = arm._asdict() | {"comparison": f"related against {name}", "source_hours": None}
                    yield labels, System.mean_of(related), System.mean_of(rivals)


def compare_arms(
    arms: Mapping[Arm, System], leaderboard: pd.DataFrame, lenders: Mapping[str, str], bound: float
) -> pd.DataFrame:
    """An experiment that lacks a group takes it from its lender.

    Validation has singled out the headline comparisons without seeing the test set, so they are one family for Holm's
    correction. Each experiment's other comparisons are another.
    """
    rows = [labels | compare(system, rival, bound) for labels, system, rival in _pairs(arms, lenders)]
    if not rows:
        return pd.DataFrame(columns=list(Comparisons.to_schema().columns))
    table, keys = pd.DataFrame(rows), ["experiment", "source", "source_hours", "target_hours"]
    chosen = table.set_index(keys).index.isin(list(headline_arms(leaderboard)[keys].itertuples(index=False, name=None)))
    table["headline"] = chosen & (table["comparison"] == "source against baseline")
    families = table.groupby(table["experiment"].mask(table["headline"], ""))
    return pd.concat(judge(family) for _, family in families).sort_values(["experiment", "comparison", "target_hours"])
