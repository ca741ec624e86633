"""Time xfer's training beside the stock recipe: the same clips, model, batch size, steps and precision.

python benchmarks/training_speed.py CORPUS...
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import click
import pandas as pd
import torch
from stock_recipe import train_stock

from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.asr.descent import Descent
from xfer_assets.asr.hardware import accelerator_for, bf16_is_fast
from xfer_assets.asr.loading import load_recogniser
from xfer_assets.asr.recogniser import Clip, Weights
from xfer_assets.corpus.formats import read_corpus
from xfer_assets.corpus.ingest import apply_filters, ingest
from xfer_assets.corpus.listing import list_content
from xfer_assets.steps.data import clips_of
from xfer_assets.store import Store
from xfer_assets.study.reading import Filters
from xfer_assets.study.training import Training

# The stock recipe runs with its default attention and with the other one, which is faster on some processors.
RECIPES = ("xfer", "sdpa", "eager")


def train_ours(folder: Path, clips: Sequence[Clip], settings: Training, bf16: bool) -> dict:
    """Reading the audio and computing features are timed too."""
    recogniser, accelerator = (
        load_recogniser(Weights(folder), "sw", "short", settings.bpe_dropout),
        accelerator_for("bf16" if bf16 else "fp32"),
    )
    began = time.perf_counter()
    descent = Descent(recogniser, clips, settings, settings.trials[0], 0, accelerator)
    while descent.step < descent.steps:
        descent.take_step()
    return {"seconds": time.perf_counter() - began, "steps": descent.step}


def measure(recipe: str, *job) -> dict:
    with redirect_stdout(sys.stderr):
        result = train_ours(*job) if recipe == "xfer" else train_stock(*job, attention=recipe)
    unit = 1 if sys.platform == "darwin" else 1024
    return result | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9}


@click.command(help=__doc__)
@click.argument("corpora", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="openai/whisper-tiny")
@click.option("--clips", "count", default=96, help="A seeded sample of this many from each corpus.")
@click.option("--epochs", default=2)
@click.option("--batch-size", default=8)
@click.option("--fp32", is_flag=True, help="Use fp32 even where bf16 is fast.")
def main(corpora: tuple[Path, ...], model: str, count: int, epochs: int, batch_size: int, fp32: bool) -> None:
    settings = Training(epochs=epochs, batch_size=batch_size, learning_rate=2e-4)
    bf16 = not fp32 and bf16_is_fast(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    rows = []
    for corpus in corpora:
        with tempfile.TemporaryDirectory() as home:
            store = Store(Path(home))
            utterances, _ = apply_filters(ingest(list_content(read_corpus(corpus)), store.audio)[0], Filters())
            sample = utterances.sample(min(count, len(utterances)), random_state=0)
            job = fetch_model(model), clips_of(sample, store), settings, bf16
            results = {}
            for recipe in RECIPES:
                # A process each, so that none inherits another's warm kernels or memory.
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                    results[recipe] = pool.submit(measure, recipe, *job).result()
        labels = {"corpus": corpus.name, "mean_clip_s": sample["duration"].mean()}
        for recipe, result in results.items():
            rows.append(
                labels | {"recipe": recipe} | result | {"ratio": result["seconds"] / results["xfer"]["seconds"]}
            )
    print(f"{model}, {'bf16' if bf16 else 'fp32'}, batch {batch_size}, {torch.get_num_threads()} threads")
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    main()
