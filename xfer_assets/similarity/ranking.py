"""One ranking from many measures: the weighted share of rivals that a candidate beats."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from xfer_assets.errors import XferError, suggest
from xfer_assets.similarity.kinds import DISTANCES, EVIDENCE, KINDS

Z_95 = 1.96


def at_last_layer(similarities: pd.DataFrame) -> pd.DataFrame:
    last = similarities.groupby(["kind", "encoder"], dropna=False)["layer"].transform("max")
    return similarities[similarities["layer"].isna() | (similarities["layer"] == last).fillna(False)]


def closeness(similarities: pd.DataFrame) -> pd.Series:
    """Scores for which more is closer. Agreement on few features counts for the least that it surely is."""
    score, support = similarities["score"], similarities["support"].clip(lower=1)
    is_share = similarities["kind"].str.endswith("_hamming")
    share, slack = score.where(is_share), Z_95**2 / support
    wilson_bound = (share + slack / 2 - np.sqrt(slack * share * (1 - share) + slack**2 / 4)) / (1 + slack)
    return score.mask(is_share, wilson_bound).mask(similarities["kind"].isin(DISTANCES), -score)


def _measures_for(entry: str, similarities: pd.DataFrame) -> list[str]:
    """Those that the target has a score on, if only with itself."""
    if entry in EVIDENCE or entry in KINDS:
        rows = at_last_layer(similarities[similarities["kind"].isin(EVIDENCE.get(entry, [entry]))])
    elif (rows := similarities[similarities["measure"] == entry]).empty:
        raise XferError(
            f"`rank_by` names '{entry}', which was not measured. {suggest(entry, similarities['measure'].unique())}"
        )
    return list(rows.dropna(subset="score")["measure"].unique())


def rank(
    similarities: pd.DataFrame, candidates: Sequence[str], rank_by: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ranking, and each candidate's standing on each measure. `similarities` are to one target.

    A missing score beats nobody and loses to every score, so a language never gains by lacking data.
    """
    entries = {entry: measures for entry in rank_by if (measures := _measures_for(entry, similarities))}
    if not entries:
        raise XferError(
            f"The target has nothing to rank by ({', '.join(rank_by)}). Give it a `corpus`, `audio`, `text`, "
            "`phonemes`, or a `code` or `glottocode` that the typological databases know."
        )
    scores = similarities.assign(closeness=closeness(similarities)).set_index(["measure", "language"])
    parts = []
    for entry, measures in entries.items():
        weight = 1 / len(measures) / len(entries)
        for measure in measures:
            values = scores.loc[measure].reindex(list(candidates))
            # Rounded, so that floating-point noise cannot break a tie.
            close = values["closeness"].round(12)
            beaten = close.rank(method="min", na_option="top") - 1
            standing = {
                "evidence": entry,
                "measure": measure,
                "score": values["score"],
                "place": close.rank(method="min", ascending=False),
                "of": close.count(),
                "points": weight * beaten / max(len(candidates) - 1, 1),
                "tie_break": weight * close.clip(lower=0),
            }
            parts.append(pd.DataFrame(standing).rename_axis("language").reset_index())
    standings = pd.concat(parts, ignore_index=True)
    by_language = standings.groupby("language")
    ranking = pd.DataFrame({"score": by_language["points"].sum().round(12), "measures": by_language["score"].count()})
    ranking["why"] = [_explain(rows) for _, rows in by_language]
    ranking["tie_break"] = by_language["tie_break"].sum().round(12)
    ranking = ranking.reset_index().sort_values(["score", "tie_break", "language"], ascending=[False, False, True])
    return ranking.assign(place=range(1, len(ranking) + 1)).reset_index(drop=True), standings


def _explain(standings: pd.DataFrame) -> str:
    """For example "audio 1/12 2/12; text 3/12; typology 1/9 4/12 -"."""
    places = [
        ("-" if np.isnan(place) else f"{place:.0f}/{of:.0f}") for place, of in standings[["place", "of"]].to_numpy()
    ]
    by_evidence = pd.Series(places).groupby(standings["evidence"].to_numpy(), sort=False).agg(" ".join)
    return "; ".join(f"{evidence} {text}" for evidence, text in by_evidence.items())
