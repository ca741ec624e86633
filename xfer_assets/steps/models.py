"""Pretrained, auxiliary and target models. PyTorch is imported only when one is built."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import pandas as pd

from xfer_assets import schemas
from xfer_assets.asr.architecture import Architecture, read_architecture
from xfer_assets.asr.checkpoints import fetch_model, find_model, model_files
from xfer_assets.asr.loading import load_recogniser, make_trainable
from xfer_assets.asr.recogniser import Recogniser, Weights
from xfer_assets.corpus.ingest import hours_in
from xfer_assets.digests import file_digests
from xfer_assets.parquet import write_table
from xfer_assets.steps.data import Speech, StudyStep, clips_of
from xfer_assets.steps.step import FIGURES, Inputs, NotReady, Step, Work, table_of
from xfer_assets.store import Artifact, Json, Store
from xfer_assets.study.fields import Hours
from xfer_assets.study.settings import Window
from xfer_assets.study.training import Method, Training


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

    def folder(self) -> Path:
        return fetch_model(self.model)


@dataclass(frozen=True)
class EncoderStep(PretrainedStep):
    """A pretrained model that speech or text is embedded with, known by the content of its files."""

    kind, area = "encoder", "similarity"


@dataclass(frozen=True)
class BaseModelStep(PretrainedStep):
    """A pretrained model that fine-tuning starts from, known by the content of its files."""

    kind, area = "base_model", "models"

    @property
    def base(self) -> "BaseModelStep":
        return self

    @property
    def stages(self) -> "list[TrainingStep]":
        return []

    @cached_property
    def architecture(self) -> Architecture:
        return read_architecture(self.folder())

    def prepare(self, inputs: Inputs, store: Store) -> None:
        read_architecture(self.folder())

    def weights(self, inputs: Inputs) -> Weights:
        return Weights(self.folder())


def _recipe_of(settings: Training, method: Method, is_whisper: bool, rate_is_given: bool) -> Json:
    """Only what bears on the result. A key at its usual value is left out, so that a new key outdates no model."""
    keys = settings.model_dump(exclude_defaults=True, exclude={"gradient_checkpointing"})
    keys |= settings.model_dump(include={"batch_size", "warmup", "weight_decay", "bpe_dropout", "precision"})
    keys |= {key: keys[key][0] for key in ("epochs", "learning_rate") if len(keys[key]) == 1}
    if method == "full" and is_whisper and not rate_is_given:
        keys["learning_rate"] = None
    if settings.clips_in_step == settings.batch_size:
        del keys["effective_batch_size"]
    if not is_whisper:
        del keys["bpe_dropout"]
    return {key: value for key, value in keys.items() if method == "lora" or not key.startswith("lora_")}


@dataclass(frozen=True)
class TrainingStep(Step):
    start: "BaseModelStep | TrainingStep"
    speech: Speech
    hours: Hours
    seed: int
    method: Method
    training: Training
    language_token: str
    window: Window
    share: float = field(default=1, kw_only=True)
    """Of its hours. Only a trial has less than all."""
    # One folder for both stages: one experiment's baseline can be another's auxiliary model.
    kind, area, table = "model", "models", ("history", schemas.History)
    uses_device = trains = True
    checks: ClassVar = {"learned": "Training did not diverge, and the model is not blank."}

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.start, self.speech

    @property
    def base(self) -> BaseModelStep:
        return self.start.base

    @property
    def stages(self) -> "list[TrainingStep]":
        return [*self.start.stages, self]

    @property
    def identity(self) -> tuple[object, ...]:
        """What it is trained from, whichever role it has."""
        start = self.start.identity if isinstance(self.start, TrainingStep) else self.start
        return start, *(getattr(self, each.name) for each in fields(self) if each.compare and each.name != "start")

    def weights(self, inputs: Inputs) -> Weights:
        trained = inputs[self].folder / "model"
        return Weights(self.base.folder(), trained) if self.method == "lora" else Weights(trained)

    def can_hold(self, old: Artifact, changed: set[str], inputs: Inputs) -> bool:
        """If only data has changed, all that it learned from is still training data, and none that chose it is test."""
        if not changed <= {"training data", "validation data"}:
            return False
        split = self.speech.resolve(inputs)
        if not table_of(old, "utterances")["audio_id"].isin(split.utterances(inputs, "train")["audio_id"]).all():
            return False
        if not (old.folder / "validation.parquet").exists():
            return "validation data" not in changed
        return not table_of(old, "validation")["audio_id"].isin(split.utterances(inputs, "test")["audio_id"]).any()

    def extra_steps(self, inputs: Inputs) -> int:
        return 0

    def steps_taken(self, inputs: Inputs) -> int:
        """By the trial that was chosen."""
        return inputs[self].facts.get("steps") or int(table_of(inputs[self], "history")["step"].max())

    def work(self, inputs: Inputs, store: Store) -> Work:
        split, model = self.speech.resolve(inputs), self.base.architecture
        volume, validation = split.select(inputs, self.hours), split.select(inputs, ("validation",))
        hours = volume.hours if self.hours == "all" else self.hours
        settings = self.training.for_volume(hours, self.method, model)
        if self.share < 1:
            volume = split.select(inputs, hours * self.share)
            # Only at the end, or validating would cost more than training.
            settings = settings.model_copy(update={"evaluate_every": 2**31})
        rate_is_given = self.training.given_for(hours).get("learning_rate") is not None
        recipe = {
            "starting model": inputs[self.start].fingerprint,
            "training data": volume.content("audio_id", "text"),
            "validation data": validation.content("audio_id", "text"),
            "training": _recipe_of(settings, self.method, model.is_whisper, rate_is_given),
            "seed": self.seed,
        }
        recipe |= {"language token": self.language_token, "window": self.window} if model.is_whisper else {}
        recipe |= {"method": self.method} if self.method != "full" else {}
        recipe |= {"extra steps": extra} if (extra := self.extra_steps(inputs)) else {}
        return Work(recipe, lambda folder: self._train(inputs, settings, volume.table, validation.table, store, folder))

    def _train(
        self,
        inputs: Inputs,
        settings: Training,
        volume: pd.DataFrame,
        validation: pd.DataFrame,
        store: Store,
        folder: Path,
    ) -> Json:
        from xfer_assets.asr.hardware import accelerator_for
        from xfer_assets.asr.training import Job, train
        from xfer_assets.report.curves import training_curves

        start, clips = self.start.weights(inputs), clips_of(volume, store)
        from_nothing = self.method == "scratch" and not self.start.stages

        def make_recogniser() -> Recogniser:
            recogniser = load_recogniser(start, self.language_token, self.window, settings.bpe_dropout, from_nothing)
            return make_trainable(recogniser, clips, self.method, settings, start, self.base.model)

        accelerator, extra = accelerator_for(settings.precision), self.extra_steps(inputs)
        job = Job(make_recogniser, clips, clips_of(validation, store), settings, self.seed, accelerator, extra)
        outcome = train(job, store.workspace(folder.stem), folder / "model")
        history, dropped = outcome.history, volume.iloc[outcome.unlearnable]
        write_table(history, schemas.History, folder / "history.parquet")
        write_table(outcome.losses, schemas.Losses, folder / "losses.parquet")
        write_table(volume.drop(dropped.index), schemas.Utterances, folder / "utterances.parquet")
        write_table(validation, schemas.Utterances, folder / "validation.parquet")
        write_table(dropped.assign(reason="text_too_long_for_model"), schemas.Dropped, folder / "dropped.parquet")
        # A trial's folder is not kept.
        if self.share == 1:
            (folder / FIGURES).mkdir()
            training_curves(outcome.losses, history).savefig(folder / FIGURES / "curves.png", dpi=80)
        trial_ends = history.groupby(["learning_rate", "epochs"])["step"].transform("max")
        chosen = history.assign(steps=trial_ends)[history["chosen"]].to_dict("records")[0]
        facts = {
            "hours": hours_in(volume) - hours_in(dropped),
            "utterances": len(volume) - len(dropped),
            "text_too_long_for_model": len(dropped),
            "method": self.method,
            "chosen_epoch": chosen["epoch"],
            "chosen_step": chosen["step"],
            **{key: chosen[key] for key in ("steps", "epochs", "learning_rate", "validation_wer", "validation_cer")},
            "training_seconds": float(history["seconds"].sum()),
            "device": accelerator.device.type,
            "precision": "bf16" if accelerator.mixed_precision == "bf16" else "fp32",
        }
        return facts | (
            {"language_token": self.language_token, "window": self.window} if self.base.architecture.is_whisper else {}
        )


@dataclass(frozen=True)
class AuxiliaryStep(TrainingStep):
    """A model fine-tuned on a source language, at its best checkpoint on that language's validation set."""

    @property
    def asset(self) -> str:
        # An asset cannot depend on itself, so each link of a chain has its own.
        return "auxiliary_model" if len(self.stages) == 1 else f"auxiliary_model_{len(self.stages)}"


@dataclass(frozen=True)
class TargetStep(TrainingStep):
    """A model fine-tuned on the target: from an auxiliary model or, for the baseline, the pretrained one."""

    @property
    def asset(self) -> str:
        return "target_model"


@dataclass(frozen=True)
class ControlStep(TargetStep):
    """The baseline, trained for as many more steps as one arm spent on its sources."""

    matched: AuxiliaryStep

    @property
    def asset(self) -> str:
        return "control_model"

    @property
    def parents(self) -> tuple[Step, ...]:
        return *super().parents, self.matched

    def extra_steps(self, inputs: Inputs) -> int:
        return sum(stage.steps_taken(inputs) for stage in self.matched.stages)


ModelStep = BaseModelStep | TrainingStep
