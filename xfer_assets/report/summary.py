"""The results table and the verdict, for the terminal and the page alike."""

import pandas as pd

from xfer_assets.store import Json

ARM = ["experiment", "source", "source_hours", "target_hours"]


def _with_gains(leaderboard: pd.DataFrame, gains: pd.DataFrame) -> pd.DataFrame:
    return leaderboard.merge(gains[[*ARM, "wer_gain"]], on=ARM, how="left")


def results_table(results: pd.DataFrame, leaderboard: pd.DataFrame, gains: pd.DataFrame) -> pd.DataFrame:
    """One row of text for each arm, averaged over seeds. The best on validation comes first at each volume."""
    loops = results.groupby(ARM, dropna=False)["looped_utterances"].sum().reset_index().astype({"source": object})
    arms = _with_gains(leaderboard, gains).merge(loops, on=ARM)
    return pd.DataFrame(
        {
            "experiment": arms["experiment"],
            "target h": arms["target_hours"].map("{:g}".format),
            "source": arms["source"].fillna("(baseline)"),
            "source h": arms["source_hours"].map(lambda hours: f"{hours:g}" if hours else ""),
            "valid. WER": arms["validation_wer"].map("{:.1f}".format),
            "WER": arms["wer"].map("{:.1f}".format),
            "CER": arms["cer"].map("{:.1f}".format),
            "WER gain": arms["wer_gain"].map(lambda gain: "" if pd.isna(gain) else f"{gain:+.1f}"),
            "loops": arms["looped_utterances"].astype(str),
        }
    )


def _verdict(arms: pd.DataFrame) -> Json:
    at_most_data = arms[arms["target_hours"] == arms["target_hours"].max()]
    best = at_most_data.sort_values("place").iloc[0]
    scores = f"test WER {best['wer']:.1f}, CER {best['cer']:.1f}"
    text = f"With {best['target_hours']:g} h of {best['target']}, "
    if len(at_most_data) == 1:
        text += f"the model has {scores}."
    elif pd.isna(best["source"]):
        text += f"no source beats the baseline on validation. The baseline has {scores}."
    else:
        seeds = "one seed" if best["seeds"] == 1 else f"the mean of {best['seeds']} seeds"
        text += (
            f"adapting on {best['source']} ({best['source_hours']:g} h) first is best on validation. It has "
            f"{scores}; the baseline has WER {best['wer'] + best['wer_gain']:.1f}. "
            f"This is {seeds}, and the difference is not tested for significance."
        )
    return {"experiment": best["experiment"], "text": text, "model": best["best_model"]}


def verdicts(leaderboard: pd.DataFrame, gains: pd.DataFrame) -> list[Json]:
    """For each experiment, the arm that validation chooses at the largest target volume."""
    return [_verdict(arms) for _, arms in _with_gains(leaderboard, gains).groupby("experiment")]
