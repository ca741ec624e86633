"""The one training loop. It sees a model only as a `Recogniser`, and trains whatever requires a gradient."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from transformers import get_linear_schedule_with_warmup

from xfer_assets.asr.decoding import transcribe
from xfer_assets.asr.recogniser import Clip, Recogniser
from xfer_assets.errors import XferError
from xfer_assets.progress import progress_bar
from xfer_assets.stats.error_counts import cer, count_errors, wer
from xfer_assets.study.settings import Training

MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Outcome:
    history: pd.DataFrame
    """One row for each epoch; `chosen` marks the checkpoint that was saved."""
    unlearnable: list[int]
    """Positions of the training clips whose text is more than the model can write."""
    learning_rate: float


def run_epochs(
    recogniser: Recogniser, clips: Sequence[Clip], settings: Training, seed: int, accelerator: Accelerator
) -> Iterator[dict[str, float]]:
    """Train, pausing after each epoch to report its steps, mean loss and seconds."""
    set_seed(seed)
    shuffler = np.random.default_rng(seed)
    module = recogniser.module.to(accelerator.device)
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if weight.ndim > 1]},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(
        groups,
        lr=settings.learning_rate or recogniser.default_learning_rate,
        weight_decay=settings.weight_decay,
        fused=True,
    )
    starts = range(0, len(clips), settings.batch_size)
    steps = settings.epochs * len(starts)
    schedule = get_linear_schedule_with_warmup(optimizer, int(settings.warmup * steps), steps)
    with progress_bar("training", steps, "step") as bar:
        for epoch in range(1, settings.epochs + 1):
            module.train()
            began, order, losses = time.perf_counter(), shuffler.permutation(len(clips)), []
            for start in starts:
                with accelerator.autocast():
                    loss = recogniser.loss([clips[index] for index in order[start : start + settings.batch_size]])
                losses.append(loss.item())
                if not math.isfinite(losses[-1]):
                    raise XferError(f"Training diverged in epoch {epoch}. Lower `training.learning_rate`.")
                accelerator.backward(loss)
                accelerator.clip_grad_norm_(weights, MAX_GRADIENT_NORM)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
                bar.set_postfix(epoch=epoch, loss=f"{losses[-1]:.3f}", refresh=False)
                bar.update()
            yield {
                "epoch": epoch,
                "step": epoch * len(starts),
                "loss": float(np.mean(losses)),
                "seconds": time.perf_counter() - began,
            }


def train(
    recogniser: Recogniser,
    clips: Sequence[Clip],
    validation: Sequence[Clip],
    settings: Training,
    seed: int,
    accelerator: Accelerator,
    folder: Path,
) -> Outcome:
    """Fine-tune, and leave in `folder` the checkpoint with the lowest validation WER (then CER)."""
    learnable = [recogniser.can_learn(clip) for clip in clips]
    if not any(learnable):
        raise XferError("Every training transcript is longer than the model can write. Use shorter clips.")
    usable = [clip for clip, fits in zip(clips, learnable, strict=True) if fits]
    rows, best, best_epoch = [], (math.inf, math.inf), 0.0
    for row in run_epochs(recogniser, usable, settings, seed, accelerator):
        hypotheses = transcribe(recogniser, validation, accelerator)
        counts = count_errors([clip.text for clip in validation], [found.text for found in hypotheses])
        scores = wer(counts), cer(counts)
        rows.append(row | {"validation_wer": scores[0], "validation_cer": scores[1]})
        if scores < best:
            best, best_epoch = scores, row["epoch"]
            recogniser.save(folder)
    history = pd.DataFrame(rows)
    return Outcome(
        history=history.assign(chosen=history["epoch"] == best_epoch),
        unlearnable=[index for index, fits in enumerate(learnable) if not fits],
        learning_rate=settings.learning_rate or recogniser.default_learning_rate,
    )
