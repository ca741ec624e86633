"""The ranking, for the terminal and for `--json`."""

import pandas as pd

from xfer_assets.report.terminal import format_table, records
from xfer_assets.similarity.kinds import DISTANCES
from xfer_assets.similarity.ranking import at_last_layer
from xfer_assets.steps.step import Inputs, table_of
from xfer_assets.store import Json
from xfer_assets.study.plan import Plan


def _order_on_each_measure(similarities: pd.DataFrame) -> list[str]:
    lines = []
    for measure, rows in at_last_layer(similarities).dropna(subset="score").groupby("measure", sort=False):
        ordered = rows.sort_values("score", ascending=rows["kind"].iloc[0] in DISTANCES, kind="stable")
        lines.append(f"  {measure}: {' '.join(ordered['language'])}")
    return lines


def describe_ranking(plan: Plan, artifacts: Inputs, every_measure: bool) -> tuple[Json, list[str]]:
    """For the study's own target, as far as `artifacts` has it."""
    target = plan.study.target
    facts: Json = {"target": target, "ranking": [], "similarities": [], "standings": [], "preselection": None}
    lines = []
    if (ranking := plan.similarity.rankings.get(target)) in artifacts and ranking:
        artifact = artifacts[ranking]
        order, similarities = table_of(artifact, "ranking"), table_of(artifact, "similarities")
        facts |= {
            "ranking": list(order["language"]),
            "similarities": records(similarities.drop(columns="reference").astype({"layer": "Int64"})),
            "standings": records(table_of(artifact, "standings")),
        }
        if every_measure:
            lines += ["Closest first, on each measure (last layers only):", *_order_on_each_measure(similarities), ""]
        shown = order.assign(score=order["score"].map("{:.2f}".format)).drop(columns="measures").astype(str)
        lines += [f"Sources for {target}:", format_table(shown, ("language", "why")), ""]
        lines += [f"{evidence}: {', '.join(measures)}" for evidence, measures in artifact.facts["measures"].items()]
    if (identified := plan.similarity.language_id.get(target)) in artifacts and identified:
        heard = artifacts[identified].facts
        if heard["model"]:
            facts["preselection"] = heard | {"posteriors": records(table_of(artifacts[identified], "posteriors"))}
            top, bottom = " ".join(heard["top"]), " ".join(heard["bottom"])
            lines += ["", f"{heard['model']} takes {target} most for: {top}; and least for: {bottom}"]
    return facts, lines
