"""Figures of error rates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from xfer_assets.schemas import CONTROL


def _panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, Sequence[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure((size[0] * columns, size[1] * rows), layout=ConstrainedLayoutEngine(hspace=0.12))
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def wer_against_hours(wer_by_volume: pd.DataFrame) -> Figure:
    """A panel for each experiment. Bars span the seeds and source volumes, and volumes are evenly spaced."""
    experiments = wer_by_volume.groupby("experiment")
    figure, panels = _panels(len(experiments), 2, (7, 4) if len(experiments) == 1 else (5.5, 3.4))
    for axes, (name, rows) in zip(panels, experiments, strict=True):
        volumes, sources = sorted(set(rows["target_hours"])), rows.groupby(rows["source"].fillna(""))
        for index, (source, curve) in enumerate(sources):
            group, label = curve["source_group"].iloc[0], str(source) or "baseline"
            places = curve["target_hours"].map(volumes.index) + 0.16 * (index / len(sources) - 0.5)
            reach = np.diff(curve[["lowest_wer", "wer", "highest_wer"]]).T.clip(0)
            style = ":" if label.startswith(CONTROL) else "--" if group == "unrelated" else "-"
            look: dict[str, Any] = {"lw": 1.2} if source else {"color": "black", "lw": 2.2, "zorder": 3}
            label += f" ({group})" if group else ""
            axes.errorbar(places, curve["wer"], reach, ls=style, marker="o", ms=4, elinewidth=0.8, label=label, **look)
        axes.set_xticks(range(len(volumes)), [f"{hours:g}" for hours in volumes])
        axes.set(xlabel=f"hours of {rows['target'].iloc[0]}", ylabel="test WER (%)", title=name, ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(fontsize=8, frameon=False, ncols=1 + len(sources) // 7)
    return figure


def similarity_against_wer(arms: pd.DataFrame, scores: pd.DataFrame) -> Figure:
    """One experiment's sources at one pair of volumes, with a panel for each measure."""
    measures = scores.merge(arms, left_on="language", right_on="source").groupby("measure", sort=False)
    figure, panels = _panels(len(measures), 3, (3.4, 2.7))
    for axes, (measure, rows) in zip(panels, measures, strict=True):
        axes.scatter(rows["score"], rows["wer"], s=18)
        for language, score, wer in rows[["language", "score", "wer"]].to_numpy():
            axes.annotate(language, (score, wer), (3, 3), textcoords="offset points", size=8)
        axes.set_xlabel(str(measure), size=9, parse_math=False)
        axes.set_ylabel("test WER (%)", size=9)
        axes.margins(0.18)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def scores_over_time(history: pd.DataFrame) -> Figure:
    """A line joins only scores on one test set, and every other test set has a grey ground."""
    experiments = history.groupby("experiment")
    figure, panels = _panels(len(experiments), 2, (5.5, 3))
    for axes, (name, rows) in zip(panels, experiments, strict=True):
        sets = rows.groupby("snapshot")["test_set"].first()
        stretches = (sets != sets.shift()).cumsum()
        for index, ((source, volumes), arm) in enumerate(rows.groupby(["source", "volumes"])):
            for part, (_, points) in enumerate(arm.groupby(arm["snapshot"].map(stretches))):
                axes.plot(
                    points["snapshot"], points["wer"], f"o-C{index}", label=None if part else f"{source} {volumes}"
                )
        for _, snapshots in list(stretches.groupby(stretches))[1::2]:
            axes.axvspan(snapshots.index.min() - 0.5, snapshots.index.max() + 0.5, color="0.92", zorder=0)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="snapshot", ylabel="test WER (%)", title=name)
        axes.legend(fontsize=8, frameon=False)
    return figure
