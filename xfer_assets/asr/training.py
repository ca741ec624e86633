"""The one training loop: a grid of trials, each validated as it goes, of which the best checkpoint is kept."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed

from xfer_assets.asr.decoding import transcribe
from xfer_assets.asr.descent import Descent, set_weights, trainable
from xfer_assets.asr.recogniser import Clip, Recogniser
from xfer_assets.asr.resuming import Checkpoint
from xfer_assets.corpus.text import normalise
from xfer_assets.errors import NotLearned, XferError
from xfer_assets.progress import progress_bar, report_progress
from xfer_assets.stats.error_counts import cer, count_errors, wer
from xfer_assets.study.training import Training

# A model that writes less than this share of the references' characters counts as blank.
BLANK_BELOW = 0.1
ADVICE = {
    "diverged": "Training diverged. Lower `training.learning_rate`.",
    "blank": "The trained model is blank: it writes nothing. Raise `training.epochs`, or change `learning_rate`.",
}

Row = dict[str, Any]


@dataclass(frozen=True)
class Job:
    make_recogniser: Callable[[], Recogniser]
    clips: Sequence[Clip]
    validation: Sequence[Clip]
    settings: Training
    seed: int
    accelerator: Accelerator
    extra_steps: int = 0


@dataclass(frozen=True)
class Outcome:
    history: pd.DataFrame
    """One row for each evaluation; `chosen` marks the checkpoint that was saved."""
    losses: pd.DataFrame
    unlearnable: list[int]
    """Positions of the training clips whose text is more than the model can write."""


@dataclass
class _Trial:
    """What one trial has done so far. With the descent's state, it is all that a resumed run needs."""

    rows: list[Row] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    seconds: float = 0
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)
    failure: str | None = None


def _score(row: Row) -> tuple[float, float]:
    return row["capped_wer"], row["validation_cer"]


def _best(trials: Sequence[_Trial]) -> Row | None:
    """A blank model has a WER of 100, which must not beat one that tries and inserts."""
    rows = (row for trial in trials if not trial.failure for row in trial.rows if row["state"] == "ok")
    return min(rows, key=_score, default=None)


def _validate(recogniser: Recogniser, clips: Sequence[Clip], accelerator: Accelerator) -> Row:
    found = transcribe(recogniser, clips, accelerator)
    counts = count_errors([clip.text for clip in clips], [each.text for each in found])
    written = sum(len(normalise(each.text)) for each in found)
    is_blank = written < BLANK_BELOW * counts["characters"].sum() and not any(each.looped for each in found)
    # An hour of speech leaves some twenty clips to validate on, and one that rambles would choose the checkpoint.
    capped = counts.assign(word_errors=counts["word_errors"].clip(upper=counts["words"]))
    rates = {"validation_wer": wer(counts), "validation_cer": cer(counts), "capped_wer": wer(capped)}
    return rates | {"state": "blank" if is_blank else "ok"}


def _descend(job: Job, recogniser: Recogniser, descent: Descent, trial: _Trial) -> Iterator[None]:
    """Train, pausing wherever a checkpoint may be taken. A trial that ends diverged or blank has failed whole."""
    every, patience = job.settings.evaluate_every or descent.steps_in_epoch, job.settings.patience or math.inf
    with progress_bar("training", descent.steps - descent.step, "step") as bar:
        while descent.step < descent.steps:
            began = time.perf_counter()
            if not math.isfinite(loss := descent.take_step()):
                trial.failure = "diverged"
                return
            trial.losses.append(loss)
            trial.seconds += time.perf_counter() - began
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update()
            if descent.step % every == 0 or descent.step == descent.steps:
                row = _validate(recogniser, job.validation, job.accelerator) | {
                    "epoch": math.ceil(descent.step / descent.steps_in_epoch),
                    "step": descent.step,
                    "loss": fmean(trial.losses[(descent.step - 1) // every * every :]),
                    "seconds": trial.seconds,
                }
                if row["loss"] > 2 * trial.losses[0] + 1:
                    row["state"] = "diverged"
                trial.rows, trial.seconds = [*trial.rows, row], 0
                if (best := _best([trial])) is row:
                    weights = trainable(recogniser).items()
                    trial.best_weights = {name: weight.detach().to("cpu", copy=True) for name, weight in weights}
                # CTC begins by writing nothing, so patience runs only from the first usable checkpoint.
                if best and descent.step - best["step"] >= patience * every:
                    break
            yield
    trial.failure = None if trial.rows[-1]["state"] == "ok" else trial.rows[-1]["state"]


def train(job: Job, workspace: Path, folder: Path) -> Outcome:
    """Leave in `folder` the checkpoint with the lowest capped validation WER (then CER). `workspace` lets it resume."""
    checkpoint, points = Checkpoint(workspace), job.settings.trials
    resumed = checkpoint.load() or {"trials": []}
    trials = [_Trial(**each) for each in resumed.pop("trials")]
    for index in range(max(len(trials) - 1, 0), len(points)):
        # The last trial's model and optimizer must be gone before the next are made.
        recogniser = descent = None
        set_seed(job.seed)
        recogniser = job.make_recogniser()
        learnable = [recogniser.can_learn(clip) for clip in job.clips]
        if not (clips := list(compress(job.clips, learnable))):
            raise XferError("Every training transcript is longer than the model can write. Use shorter clips.")
        descent = Descent(recogniser, clips, job.settings, points[index], job.seed, job.accelerator, job.extra_steps)
        if resumed:
            descent.restore(resumed.pop("descent"))
            report_progress(f"Resuming at step {descent.step} of {descent.steps}.")
        else:
            trials.append(_Trial())
        for _ in _descend(job, recogniser, descent, trials[-1]):
            if checkpoint.is_due:
                checkpoint.save({"trials": list(map(vars, trials)), "descent": descent.state()})
        best = _best(trials)
        for trial in trials:
            if not any(row is best for row in trial.rows):
                trial.best_weights = {}
    if best is None:
        raise NotLearned(" ".join(dict.fromkeys(ADVICE[trial.failure or "blank"] for trial in trials)))
    assert recogniser
    set_weights(recogniser, next(trial.best_weights for trial in trials if trial.best_weights))
    recogniser.save(folder)
    history, losses = list[Row](), list[Row]()
    for point, trial in zip(points, trials, strict=True):
        history += [
            point._asdict() | row | {"chosen": row is best, "failed": bool(trial.failure)} for row in trial.rows
        ]
        losses += [point._asdict() | {"step": step, "loss": loss} for step, loss in enumerate(trial.losses, start=1)]
    return Outcome(pd.DataFrame(history), pd.DataFrame(losses), [at for at, fits in enumerate(learnable) if not fits])
