"""Figures of similarity."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from xfer_assets.similarity.kinds import DISTANCES

MAX_LABELLED = 16


def heat_map(similarities: pd.DataFrame) -> Figure:
    """One measure. A language's score with itself is left out, so that it does not set the scale."""
    pairs = similarities.assign(
        score=similarities["score"].where(similarities["reference"] != similarities["language"])
    )
    matrix = pairs.pivot(index="reference", columns="language", values="score")
    matrix = matrix.loc[pairs["reference"].unique(), pairs["language"].unique()]
    inches = min(0.5, 14 / matrix.shape[1])
    figure = Figure((2.5 + inches * max(matrix.shape[1], 6), 1.2 + inches * matrix.shape[0]), layout="constrained")
    axes = figure.subplots()
    colours = "viridis_r" if pairs["kind"].iloc[0] in DISTANCES else "viridis"
    image = axes.imshow(matrix.to_numpy(dtype=float), cmap=colours)
    axes.set_xticks(range(matrix.shape[1]), matrix.columns, rotation=45, ha="right")
    axes.set_yticks(range(matrix.shape[0]), matrix.index)
    axes.set_title(pairs["measure"].iloc[0], fontsize=10, parse_math=False)
    if matrix.shape[1] <= MAX_LABELLED:
        for row, scores in enumerate(matrix.to_numpy(dtype=float)):
            for column, score in enumerate(scores):
                if not pd.isna(score):
                    is_dark = sum(image.cmap(image.norm(score))[:3]) < 1.4
                    axes.text(column, row, f"{score:.2f}", ha="center", va="center", size=7, color="wk"[not is_dark])
    else:
        figure.colorbar(image)
    return figure


def layer_curves(similarities: pd.DataFrame, target: str) -> Figure:
    """One kind of measure on one encoder: each language's similarity to the target, with its interval."""
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    rows = similarities[(similarities["reference"] == target) & (similarities["language"] != target)]
    for index, (language, curve) in enumerate(rows.groupby("language", sort=False)):
        layers = curve["layer"].astype(int)
        (line,) = axes.plot(layers, curve["score"], ("-", "--", ":")[index // 10 % 3], marker=".", label=language)
        axes.fill_between(layers, curve["low"], curve["high"], color=line.get_color(), alpha=0.15, linewidth=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="layer", ylabel=f"similarity to {target}")
    axes.set_title(f"{rows['kind'].iloc[0]}:{rows['encoder'].iloc[0]}", fontsize=10, parse_math=False)
    figure.legend(loc="outside right upper", fontsize=8, ncols=1 + len(axes.lines) // 20)
    return figure
