"""Time all-layer embeddings and their mean cosines, beside a transformers loop over clips with pairwise cosines.

Both load their model, and run it at the precision that is fastest here. xfer also stores the features and,
with Whisper, identifies the language.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np
import pandas as pd
import torch
import transformers as hf
from device import DEVICE
from measuring import (
    alone_option,
    corpora_argument,
    fastest_precision,
    in_turn,
    rounds_option,
    sample_clips,
    share_of_rate,
    show,
    timed,
)
from sklearn.metrics.pairwise import cosine_similarity

from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.asr.recogniser import Clip
from xfer_assets.corpus import audio
from xfer_assets.similarity.acoustic import Resampler, mean_cosines
from xfer_assets.similarity.clip_features import LOG_POSTERIOR, ClipFeatures
from xfer_assets.similarity.encoder import load_encoder


def ours(folder: Path, languages: list[Sequence[Clip]]) -> dict:
    def measure() -> float:
        with tempfile.TemporaryDirectory() as cache:
            features = ClipFeatures(folder, Path(cache))
            for clips in languages:
                features.ensure(clips, 0)
            tables = [pd.DataFrame(map(features.vectors, clips)) for clips in languages]
        resamplers = {at: Resampler(pd.Series(range(len(table))), 0) for at, table in enumerate(tables)}
        layers = tables[0].columns.drop(LOG_POSTERIOR, errors="ignore")
        by_layer = ({at: np.stack(table[layer]) for at, table in enumerate(tables)} for layer in layers)
        return [mean_cosines(vectors, resamplers, False)["score"][0, -1] for vectors in by_layer][-1]

    # So that neither side's imports are timed.
    load_encoder(folder)
    score, result = timed(measure)
    every = [clip for clips in languages for clip in clips]
    return result | {
        "100 × cosine": 100 * score,
        "% of rate": share_of_rate(folder, every, 30, 0, "auto", result["seconds"]),
    }


def stock(folder: Path, languages: list[Sequence[Clip]], attention: str) -> dict:
    dtype = torch.bfloat16 if fastest_precision() == "bf16" else torch.float32

    def measure() -> float:
        model = hf.AutoModel.from_pretrained(folder, attn_implementation=attention, dtype=dtype)
        encoder = (model.encoder if model.config.model_type == "whisper" else model).to(DEVICE)
        extractor = hf.AutoFeatureExtractor.from_pretrained(folder)

        @torch.no_grad()
        def embed(clip: Clip) -> np.ndarray:
            inputs = extractor(
                audio.load(clip.audio), sampling_rate=audio.SAMPLE_RATE, return_tensors="pt", device=DEVICE
            )
            layers = encoder(inputs[encoder.main_input_name].to(DEVICE, dtype), output_hidden_states=True).hidden_states
            means = [states[0, : round(50 * clip.duration)].float().mean(0) for states in layers]
            return torch.stack(means).cpu().numpy()

        vectors = [np.stack(list(map(embed, clips)), axis=1) for clips in languages]
        return [cosine_similarity(*pair).mean() for other in vectors for pair in zip(vectors[0], other, strict=True)][
            -1
        ]

    hf.AutoModel.from_pretrained(folder)
    score, result = timed(measure)
    return result | {"100 × cosine": 100 * score}


@click.command(help=__doc__)
@corpora_argument
@click.option("--model", default="openai/whisper-tiny")
@click.option("--clips", "count", default=20, help="From each corpus.")
@rounds_option
@alone_option
def main(corpora: tuple[Path, ...], model: str, count: int, rounds: int, alone: bool) -> None:
    job = fetch_model(model), [sample_clips(corpus, count) for corpus in corpora]
    peers = () if alone else ("sdpa", "eager")
    show(model, in_turn({"xfer": (ours, *job)} | {attention: (stock, *job, attention) for attention in peers}, rounds))


if __name__ == "__main__":
    main()
