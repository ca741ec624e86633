"""Time xfer's training beside the stock recipe: the same clips, model, batch size, steps and precision.

Neither side validates. The stock recipe's features are computed before its clock starts, and xfer's are not.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
import stock_recipe
from measuring import (
    alone_option,
    corpora_argument,
    in_turn,
    precision_option,
    rounds_option,
    sample_clips,
    share_of_rate,
    show,
    timed,
)

from xfer_assets.asr.architecture import read_architecture
from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.asr.descent import Descent
from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.asr.loading import load_recogniser, make_trainable
from xfer_assets.asr.recogniser import Clip, Weights
from xfer_assets.study.training import Training


def ours(folder: Path, clips: Sequence[Clip], settings: Training, method: str) -> dict:
    accelerator, start = accelerator_for(settings.precision), Weights(folder)
    recogniser = load_recogniser(start, "sw", "compact", settings.bpe_dropout)
    make_trainable(recogniser, clips, method, settings, start, folder.name).module.to(accelerator.device)

    def train() -> None:
        descent = Descent(recogniser, clips, settings, settings.trials[0], 0, accelerator)
        while descent.step < descent.steps:
            descent.take_step()

    _, result = timed(train)
    work = folder, [*clips] * settings.trials[0].epochs, "compact", 1 if method == "lora" else 2, settings.precision
    return result | {"% of rate": share_of_rate(*work, result["seconds"])}


def stock(folder: Path, *job: object) -> dict:
    with tempfile.TemporaryDirectory() as output:
        return timed(stock_recipe.trainer_for(folder, *job, output).train)[1]


@click.command(help=__doc__)
@corpora_argument
@click.option("--model", default="openai/whisper-tiny")
@click.option("--method", "methods", type=click.Choice(["full", "lora"]), multiple=True, default=["full"])
@click.option("--clips", "count", default=40, help="From each corpus.")
@click.option("--epochs", default=2)
@click.option("--batch-size", default=8)
@precision_option
@rounds_option
@alone_option
def main(
    corpora: tuple[Path, ...],
    model: str,
    methods: tuple[str, ...],
    count: int,
    rounds: int,
    alone: bool,
    **given: object,
) -> None:
    folder = fetch_model(model)
    for corpus in corpora:
        clips = sample_clips(corpus, count)
        for method in methods:
            job = folder, clips, Training(**given).for_volume(1, method, read_architecture(folder)), method
            results = in_turn({"xfer": (ours, *job)} | ({} if alone else {"stock": (stock, *job)}), rounds)
            show(f"{model}, {method}, {len(clips)} clips of {corpus.name}", results)


if __name__ == "__main__":
    main()
