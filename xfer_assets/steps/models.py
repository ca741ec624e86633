"""Pretrained, auxiliary and target models. PyTorch is imported only when one is built."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from xfer_assets import schemas
from xfer_assets.asr.checkpoints import fetch_model, find_model, model_files, model_type
from xfer_assets.asr.recogniser import Recogniser
from xfer_assets.corpus.ingest import hours_in
from xfer_assets.digests import file_digests
from xfer_assets.errors import XferError
from xfer_assets.parquet import write_table
from xfer_assets.steps.data import Speech, StudyStep, clips_of, content_of
from xfer_assets.steps.step import Inputs, NotReady, Step, Work
from xfer_assets.store import Json, Store
from xfer_assets.study.fields import Hours
from xfer_assets.study.settings import Training, Window


@dataclass(frozen=True)
class PretrainedStep(Step):
    study: StudyStep
    model: str

    @property
    def parents(self) -> tuple[Step, ...]:
        return (self.study,)

    def prepare(self, inputs: Inputs, store: Store) -> None:
        fetch_model(self.model)

    def work(self, inputs: Inputs, store: Store) -> Work:
        if not (location := find_model(self.model)):
            raise NotReady("is not on this machine yet")
        digests = file_digests(model_files(location), store.digest_cache)
        facts = {"model": self.model} | ({} if location == Path(self.model) else {"revision": location.name})
        return Work({"files": {path.name: content for path, content in digests.items()}}, lambda _: facts)

    def weights(self, inputs: Inputs) -> Path:
        return fetch_model(self.model)


@dataclass(frozen=True)
class EncoderStep(PretrainedStep):
    """A pretrained model that speech or text is embedded with, known by the content of its files."""

    kind, area = "encoder", "similarity"


@dataclass(frozen=True)
class BaseModelStep(PretrainedStep):
    """A pretrained model that fine-tuning starts from, known by the content of its files."""

    kind, area = "base_model", "models"

    def prepare(self, inputs: Inputs, store: Store) -> None:
        if (family := model_type(fetch_model(self.model))) != "whisper":
            raise XferError(f"'{self.model}' is a {family} model, and xfer fine-tunes Whisper models.")


@dataclass(frozen=True)
class TrainingStep(Step):
    start: "BaseModelStep | TrainingStep"
    speech: Speech
    hours: Hours
    seed: int
    training: Training
    language_token: str
    window: Window
    # One folder for both stages: one experiment's baseline can be another's auxiliary model.
    kind, area, table = "model", "models", ("history", schemas.History)

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.start, self.speech

    def weights(self, inputs: Inputs) -> Path:
        return inputs[self].folder / "model"

    def work(self, inputs: Inputs, store: Store) -> Work:
        split = self.speech.resolve(inputs)
        volume, validation = split.volume(inputs, self.hours), split.utterances(inputs, "validation")
        recipe = {
            "starting model": inputs[self.start].fingerprint,
            "training data": content_of(volume, "audio_id", "text"),
            "validation data": content_of(validation, "audio_id", "text"),
            "training": self.training.model_dump(),
            "seed": self.seed,
            "language token": self.language_token,
            "window": self.window,
        }
        return Work(recipe, lambda folder: self._train(self.start.weights(inputs), volume, validation, store, folder))

    def _train(self, start: Path, volume: pd.DataFrame, validation: pd.DataFrame, store: Store, folder: Path) -> Json:
        from xfer_assets.asr.hardware import accelerator_for
        from xfer_assets.asr.training import train

        accelerator = accelerator_for(self.training.precision)
        recogniser = load_recogniser(start, self.language_token, self.window, self.training.bpe_dropout)
        clips = clips_of(volume, store), clips_of(validation, store)
        outcome = train(recogniser, *clips, self.training, self.seed, accelerator, folder / "model")
        dropped = volume.iloc[outcome.unlearnable]
        write_table(outcome.history, schemas.History, folder / "history.parquet")
        write_table(volume.drop(dropped.index), schemas.Utterances, folder / "utterances.parquet")
        write_table(dropped.assign(reason="text_too_long_for_model"), schemas.Dropped, folder / "dropped.parquet")
        chosen = outcome.history[outcome.history["chosen"]].iloc[0]
        return {
            "hours": hours_in(volume) - hours_in(dropped),
            "utterances": len(volume) - len(dropped),
            "text_too_long_for_model": len(dropped),
            "chosen_epoch": int(chosen["epoch"]),
            "validation_wer": float(chosen["validation_wer"]),
            "validation_cer": float(chosen["validation_cer"]),
            "training_seconds": float(outcome.history["seconds"].sum()),
            "learning_rate": outcome.learning_rate,
            "language_token": self.language_token,
            "window": self.window,
            "device": accelerator.device.type,
            "precision": "bf16" if accelerator.mixed_precision == "bf16" else "fp32",
        }


@dataclass(frozen=True)
class AuxiliaryStep(TrainingStep):
    """A model fine-tuned on a source language, at its best checkpoint on that language's validation set."""

    @property
    def depth(self) -> int:
        return self.start.depth + 1 if isinstance(self.start, AuxiliaryStep) else 1

    @property
    def asset(self) -> str:
        # An asset cannot depend on itself, so each link of a chain has its own.
        return "auxiliary_model" if self.depth == 1 else f"auxiliary_model_{self.depth}"


@dataclass(frozen=True)
class TargetStep(TrainingStep):
    """A model fine-tuned on the target: from an auxiliary model or, for the baseline, the pretrained one."""

    @property
    def asset(self) -> str:
        return "target_model"


ModelStep = BaseModelStep | TrainingStep


def load_recogniser(folder: Path, language_token: str, window: Window, bpe_dropout: float = 0) -> Recogniser:
    from transformers.utils import logging

    from xfer_assets.asr.whisper import Whisper

    logging.disable_progress_bar()
    return Whisper(folder, language_token, window, bpe_dropout)
