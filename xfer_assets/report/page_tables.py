"""The report's tables, in the shapes in which the papers print them."""

import math

import pandas as pd

from xfer_assets.report.answer import chosen_arms
from xfer_assets.report.findings import Findings
from xfer_assets.report.summary import ARM
from xfer_assets.similarity.ranking import at_last_layer
from xfer_assets.steps.statistics import RANKING
from xfer_assets.study.settings import SPLITS
from xfer_assets.versions import installed_versions

_OURS = ["gain", "low", "high", "p_difference_holm", "verdict"]
_PAPERS = ["n", "median_difference", "rank_biserial", "p_wilcoxon", "p_tost", "paper_label"]


def _comparisons(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    def of(kind: str, columns: list[str]) -> pd.DataFrame:
        return table.loc[table["comparison"] == kind, columns]

    groups = ["experiment", "target_hours", *_PAPERS, *_OURS]
    sources = [*ARM, *_OURS, "detectable_gain", "paper_label"]
    return {
        "related_against_unrelated": of("related against unrelated", groups),
        "related_against_baseline": of("related against baseline", groups),
        "source_against_baseline": of("source against baseline", sources),
        "source_against_control": of("source against control", sources),
    }


def _similarity(findings: Findings) -> dict[str, pd.DataFrame]:
    """At last layers only, and at the ends of the range of target volumes. The CSV files have every row."""
    if not findings.similarity:
        return {}
    last = {RANKING}.union(*(at_last_layer(each.to_target)["measure"] for each in findings.similarity.values()))

    def brief(table: pd.DataFrame) -> pd.DataFrame:
        table = table.assign(source_hours=table["source_hours"].fillna(math.inf))
        most = table.groupby("experiment")[["source_hours", "target_hours"]].transform("max")
        at_ends = (table["target_hours"] == most["target_hours"]) | (table["target_hours"] == 0)
        table = table[table["measure"].isin(last) & at_ends & (table["source_hours"] == most["source_hours"])]
        return table.assign(stage=table["target_hours"].map(lambda hours: "tuned" if hours else "zero-shot"))

    correlations, advice = brief(findings.tables["correlations"]), brief(findings.tables["advice"])
    wide = correlations.pivot(index=["experiment", "measure", "n"], columns=["stage", "metric"], values=["rho", "p"])
    order = sorted(map(tuple, wide.columns), key=lambda key: (key[1] == "tuned", key[2] == "cer", key[0] == "p"))
    wide = wide[order].set_axis([f"{value} {metric.upper()} {stage}" for value, stage, metric in order], axis=1)
    rankings = [each.ranking.assign(target=target) for target, each in findings.similarity.items()]
    return {
        "ranking": pd.concat(rankings)[["target", "place", "language", "score", "why"]],
        "similarity_and_error": wide.astype(float).reset_index(),
        "first_choices": advice.drop(columns=["target", "source_hours", "stage"]).sort_values(
            ["experiment", "target_hours", "wer_lost"], ascending=[True, False, True]
        ),
    }


def recent_history(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Of each experiment's baseline and best source at its largest volume, as they are now."""
    history = tables["score_history"].assign(source=tables["score_history"]["source"].fillna("(baseline)"))
    now, best = history[history["snapshot"] == history["snapshot"].max()], chosen_arms(tables["leaderboard"])
    best = pd.concat([best, best.assign(source=None)]).fillna({"source": "(baseline)"})
    arms = now.assign(hours=now["target_hours"].round(6)).merge(
        best.assign(hours=best["target_hours"].round(6)), on=["experiment", "source", "hours"]
    )
    return history.merge(arms[["experiment", "source", "volumes"]].drop_duplicates()).drop(columns=["target", "seeds"])


def _versions(findings: Findings) -> pd.DataFrame:
    rows = [
        (name, ", ".join(sorted({each.get(name, "not recorded") for each in findings.versions})), version)
        for name, version in installed_versions().items()
    ]
    rows += [(model, revision, "") for model, revision in findings.revisions.items()]
    return pd.DataFrame(rows, columns=["name", "in_training", "in_this_report"])


def page_tables(findings: Findings) -> dict[str, pd.DataFrame]:
    tables = findings.tables
    named = {
        name: tables[name].assign(source=tables[name]["source"].fillna("(baseline)"))
        for name in ("wer_by_volume", "wer_by_source", "leaderboard", "intervals", "speaker_errors")
    }
    by_volume = named["wer_by_volume"].pivot(index=["experiment", "source"], columns="target_hours", values="wer")
    data = [
        {"language": language, "speakers": facts["speakers"], "utterances": facts["utterances"]}
        | {f"{split}_hours": facts[f"{split}_hours"] for split in SPLITS}
        for language, facts in findings.data.items()
    ]
    reasons = tables["dropped"].groupby(["language", "reason"], as_index=False)
    return {
        "wer_against_hours": by_volume.rename(columns="{:g} h".format).reset_index(),
        "wer_and_cer": named["wer_by_source"].drop(columns="target"),
        "arms": named["leaderboard"].merge(named["intervals"], on=ARM)[
            [*ARM, "place", "validation_wer", "wer", "low", "high", "cer"]
        ],
        **_comparisons(tables["comparisons"]),
        **_similarity(findings),
        **({"search": tables["search"]} if "search" in tables else {}),
        "history": recent_history(tables),
        "data": pd.DataFrame(data),
        "dropped_by_reason": reasons.agg(
            utterances=("text", "size"), such_as=("utterance_id", "first"), its_text=("text", "first")
        ),
        "models": tables["models"],
        "versions": _versions(findings),
    }
