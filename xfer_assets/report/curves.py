"""A training's curves."""

import pandas as pd
from matplotlib.figure import Figure


def training_curves(losses: pd.DataFrame, history: pd.DataFrame) -> Figure:
    """Loss and validation error against steps, with a line for each trial and a star on the chosen checkpoint."""
    figure = Figure((8, 3))
    figure.subplots_adjust(0.08, 0.16, 0.98, 0.95, wspace=0.25)
    left, right = figure.subplots(1, 2)
    for (rate, epochs), trial in losses.groupby(["learning_rate", "epochs"], sort=False):
        smooth = trial["loss"].rolling(max(len(trial) // 40, 1), min_periods=1).mean()
        (line,) = left.plot(trial["step"], smooth, label=f"rate {rate:.2g}, {epochs} epochs")
        rows = history[(history["learning_rate"] == rate) & (history["epochs"] == epochs)]
        right.plot(rows["step"], rows["validation_wer"], ".-", color=line.get_color())
        right.plot(rows["step"], rows["validation_cer"], ".:", color=line.get_color())
    chosen = history[history["chosen"]]
    right.plot(chosen["step"], chosen["validation_wer"], "k*", markersize=11)
    left.set(xlabel="step", ylabel="training loss")
    right.set(xlabel="step", ylabel="validation WER and CER (dotted)")
    left.legend(fontsize=8)
    return figure
