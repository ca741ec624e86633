"""Roughly how long the outdated trainings and decodings will take, and how much disk they will fill."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from xfer_assets.asr.architecture import FRAMES_PER_SECOND, Architecture, architecture_of
from xfer_assets.corpus.audio import SAMPLE_RATE
from xfer_assets.corpus.hub import HubCorpus
from xfer_assets.corpus.listing import guess_seconds
from xfer_assets.steps.data import CorpusStep, Speech, SplitStep
from xfer_assets.steps.evaluation import TranscriptsStep
from xfer_assets.steps.halving import TrialStep
from xfer_assets.steps.models import ControlStep, TrainingStep
from xfer_assets.steps.step import Inputs, NotReady, Step, table_of
from xfer_assets.store import Store
from xfer_assets.study.settings import SPLITS, WHISPER_SECONDS, WINDOW_MARGINS, Window

TOKENS_PER_SECOND = 7
# For each second of speech, in wav2vec 2.0's convolutions.
CONVOLUTION_OPERATIONS = 5e9
# Shares of the machine's matrix-product rate that training and decoding reach on a CPU.
# Slower products are more of a step, so fp32 comes nearer to its rate.
BF16_TRAINING_EFFICIENCY, FP32_TRAINING_EFFICIENCY, DECODING_EFFICIENCY = 0.38, 0.6, 0.4
UNKNOWN_CORPUS_HOURS = 100
BYTES_PER_WEIGHT = 4
# The latest weights, Adam's two moments and the best weights.
CHECKPOINT_COPIES = 4
LORA_WEIGHTS_PER_RANK = 18
# Memory: for the libraries and kept features; for each weight; and for each value of a layer's input, in a batch.
PROCESS_BYTES, TUNED_WEIGHT_BYTES, FROZEN_WEIGHT_BYTES, STATE_BYTES = 1.5e9, 22, 10, 150
# Decoding holds as much as training on this many clips.
DECODING_CLIPS = 4

Costly = TrainingStep | TrialStep | TranscriptsStep


class Estimate(NamedTuple):
    seconds: float
    bytes: int
    not_counted: list[str]
    """Models of unknown size."""


class _Corpus(NamedTuple):
    seconds: dict[str, float]
    """Of each split."""
    clip_seconds: float


def operations_for(model: Architecture, clip_seconds: float, window: Window, backward: float) -> float:
    """For one second of speech. `backward` is the cost of the backward pass, in forward passes."""
    heard = min(clip_seconds + WINDOW_MARGINS[window] + 0.5, WHISPER_SECONDS) if model.is_whisper else clip_seconds
    frames = FRAMES_PER_SECOND * heard
    weights_at_frame = model.encoder_weights + 2 * model.decoder_layers * model.width**2
    forward = 2 * frames * (weights_at_frame + 2 * frames * model.width * model.encoder_layers) / clip_seconds
    forward += 2 * TOKENS_PER_SECOND * model.decoder_weights
    return forward * (1 + backward) + (0 if model.is_whisper else CONVOLUTION_OPERATIONS)


class Estimator:
    def __init__(self, inputs: Inputs, store: Store) -> None:
        self._store = store
        self._inputs, self._corpora = inputs, dict[SplitStep, _Corpus]()
        self.audio_bytes = 0.0

    def _unread(self, corpus: CorpusStep) -> tuple[float, float]:
        """Its seconds and clips. One that is not downloaded yet is taken to have the hours that will be fetched."""
        try:
            entries = corpus.entries(self._store)
        except NotReady:
            assert isinstance(corpus.origin, HubCorpus)
            seconds = 3600 * min(corpus.origin.hours, UNKNOWN_CORPUS_HOURS)
            return seconds, seconds / 10
        return guess_seconds(entries), len(entries)

    def corpus(self, speech: Speech) -> _Corpus:
        split = speech.resolve(self._inputs) if speech in self._inputs else speech.possible_splits[0]
        if split not in self._corpora:
            if split in self._inputs:
                table = table_of(self._inputs[split], "utterances")
                seconds = {name: table["duration"][table["split"] == name].sum() for name in SPLITS}
                self._corpora[split] = _Corpus(seconds, table["duration"].mean())
            else:
                total, count, sizes = *self._unread(split.corpus), split.settings.sizes
                seconds = {name: sizes[name] * (1 if split.settings.is_by_duration else total) for name in SPLITS}
                self._corpora[split] = _Corpus(seconds, min(max(total / count, 0.1), WHISPER_SECONDS))
                self.audio_bytes += 2 * SAMPLE_RATE * total * (split.corpus not in self._inputs)
        return self._corpora[split]

    def training(self, step: TrainingStep, model: Architecture) -> tuple[float, float]:
        """Operations, and bytes of trained weights. Early stopping is not counted on."""
        corpus = self.corpus(step.speech)
        seconds = corpus.seconds["train"] if step.hours == "all" else step.hours * 3600
        settings = step.training.for_volume(seconds / 3600, step.method, model)
        epochs = sum(trial.epochs for trial in settings.trials)
        steps = epochs * math.ceil(seconds / corpus.clip_seconds / settings.clips_in_step)
        evaluations = math.ceil(steps / settings.evaluate_every) if settings.evaluate_every else epochs
        backward = (1 if step.method == "lora" else 2) + bool(settings.gradient_checkpointing)
        evaluations = evaluations if step.share == 1 else len(settings.trials)
        operations = step.share * epochs * seconds * operations_for(model, corpus.clip_seconds, step.window, backward)
        operations += (
            evaluations * corpus.seconds["validation"] * operations_for(model, corpus.clip_seconds, step.window, 1)
        )
        if isinstance(step, ControlStep):
            operations += sum(self.training(stage, model)[0] for stage in step.matched.stages)
        weights = model.encoder_weights + model.decoder_weights
        if step.method == "lora":
            layers = model.encoder_layers + model.decoder_layers
            weights = LORA_WEIGHTS_PER_RANK * len(step.stages) * (settings.lora_rank or 0) * model.width * layers
        return operations, BYTES_PER_WEIGHT * weights

    def decoding(self, step: TranscriptsStep, model: Architecture) -> float:
        corpus = self.corpus(step.split)
        seconds = corpus.seconds["validation"] + corpus.seconds["test"]
        return seconds * operations_for(model, corpus.clip_seconds, step.window, 0)

    def operations(self, step: Costly) -> float:
        if isinstance(step, TrialStep):
            return sum(map(self.operations, step.model.stages))
        if isinstance(step, TrainingStep):
            return self.training(step, step.base.architecture)[0]
        return self.decoding(step, step.model.base.architecture)

    def peak_bytes(self, step: Costly) -> float:
        """On the high side. A step that cannot be built, for want of its model or its data, needs none."""
        if isinstance(step, TrialStep):
            return max(map(self.peak_bytes, step.model.stages))
        speech, base = (step.speech, step.base) if isinstance(step, TrainingStep) else (step.split, step.model.base)
        splits = [split for split in speech.possible_splits if split in self._inputs]
        if base not in self._inputs or not splits:
            return PROCESS_BYTES
        model, clips, per_weight = base.architecture, DECODING_CLIPS, FROZEN_WEIGHT_BYTES
        corpora = list(map(self.corpus, splits))
        if isinstance(step, TrainingStep):
            hours = corpora[0].seconds["train"] / 3600 if step.hours == "all" else step.hours
            clips = max(clips, step.training.for_volume(hours, step.method, model).clips_in_pass)
            per_weight = per_weight if step.method == "lora" else TUNED_WEIGHT_BYTES
        # A batch of long clips has about twice the mean length.
        longest = 2 * max(corpus.clip_seconds for corpus in corpora)
        seconds = min(longest + WINDOW_MARGINS[step.window], WHISPER_SECONDS) if model.is_whisper else longest
        states = clips * seconds * FRAMES_PER_SECOND * model.encoder_layers * model.width
        return PROCESS_BYTES + per_weight * (model.encoder_weights + model.decoder_weights) + STATE_BYTES * states


def estimate(unstored: Sequence[Step], inputs: Inputs, store: Store) -> Estimate:
    parts = [*unstored, *(stage for step in unstored if isinstance(step, TrialStep) for stage in step.model.stages)]
    costly = (step for step in parts if isinstance(step, TrainingStep | TranscriptsStep))
    steps = {step.identity if isinstance(step, TrainingStep) else step: step for step in costly}.values()
    if not steps:
        return Estimate(0, 0, [])
    from xfer_assets.asr.hardware import operations_per_second, resolve_precision

    rate, size_of, estimator = cache(operations_per_second), cache(architecture_of), Estimator(inputs, store)
    seconds, sizes, unknown = 0.0, [0.0], set[str]()
    for step in steps:
        name = (step if isinstance(step, TrainingStep) else step.model).base.model
        if (model := size_of(name)) is None:
            unknown.add(name)
        elif isinstance(step, TrainingStep):
            operations, size = estimator.training(step, model)
            precision = resolve_precision(step.training.precision)
            efficiency = BF16_TRAINING_EFFICIENCY if precision == "bf16" else FP32_TRAINING_EFFICIENCY
            seconds += operations / (efficiency * rate(precision, True))
            sizes.append(size * (step.share == 1))
        else:
            seconds += estimator.decoding(step, model) / (DECODING_EFFICIENCY * rate("fp32", False))
    return Estimate(
        seconds, round(sum(sizes) + CHECKPOINT_COPIES * max(sizes) + estimator.audio_bytes), sorted(unknown)
    )
