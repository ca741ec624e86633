"""Transcripts, their scores, and the table of all scores that dbt reads."""

from dataclasses import dataclass, field
from pathlib import Path

from xfer_assets import schemas
from xfer_assets.asr.loading import load_recogniser
from xfer_assets.asr.recogniser import Clip, Hypothesis
from xfer_assets.corpus.ingest import hours_in
from xfer_assets.parquet import read_table, write_parts, write_table
from xfer_assets.schemas import CONTROL
from xfer_assets.similarity.relatedness import group_of
from xfer_assets.stats.error_counts import cer, count_errors, wer
from xfer_assets.steps.data import SplitStep, clips_of, content_of
from xfer_assets.steps.models import AuxiliaryStep, ControlStep, ModelStep, TargetStep, TrainingStep
from xfer_assets.steps.step import Inputs, Step, Work, table_of
from xfer_assets.store import Artifact, Json, Store
from xfer_assets.study.settings import WHISPER_SECONDS, Study, Window

HELD_OUT = ("validation", "test")


@dataclass(frozen=True)
class TranscriptsStep(Step):
    """One model's greedy transcripts of the target's validation and test clips."""

    model: ModelStep
    split: SplitStep
    language_token: str
    is_random: bool
    """It stands for the model before training from scratch, which writes nothing."""
    kind, area, table = "transcripts", "evaluation", ("transcripts", schemas.Transcripts)

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.model, self.split

    @property
    def window(self) -> Window:
        """A model that was never trained on short windows collapses on them."""
        return self.model.window if isinstance(self.model, TrainingStep) else WHISPER_SECONDS

    def _transcribe(self, inputs: Inputs, clips: list[Clip]) -> list[Hypothesis]:
        if self.is_random:
            return [Hypothesis("", looped=False)] * len(clips)
        from xfer_assets.asr.decoding import transcribe
        from xfer_assets.asr.hardware import accelerator_for

        recogniser = load_recogniser(self.model.weights(inputs), self.language_token, self.window)
        # In bf16 the rounding differs with the batch, and changes about one transcript in five.
        return transcribe(recogniser, clips, accelerator_for("fp32"))

    def work(self, inputs: Inputs, store: Store) -> Work:
        utterances = self.split.utterances(inputs, *HELD_OUT).sort_values("audio_id")
        settings: Json = {"random": True} if self.is_random else {}
        if self.model.base.architecture.is_whisper:
            settings |= {"language_token": self.language_token, "window": self.window}

        def build(folder: Path) -> Json:
            found = self._transcribe(inputs, clips_of(utterances, store))
            transcripts = utterances.assign(
                hypothesis=[each.text for each in found], looped=[each.looped for each in found]
            )
            write_table(transcripts, schemas.Transcripts, folder / "transcripts.parquet")
            return {"hours": hours_in(utterances), "looped": int(transcripts["looped"].sum()), **settings}

        recipe = {
            "model": inputs[self.model].fingerprint,
            "audio": content_of(utterances, "audio_id"),
            **settings,
        }
        return Work(recipe, build)


@dataclass(frozen=True)
class ScoresStep(Step):
    """One model's word and character errors on each validation and test utterance."""

    transcripts: TranscriptsStep
    kind, area, table = "scores", "evaluation", ("scores", schemas.Scores)

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.transcripts, self.transcripts.split

    def work(self, inputs: Inputs, store: Store) -> Work:
        utterances = self.transcripts.split.utterances(inputs, *HELD_OUT)

        def build(folder: Path) -> Json:
            transcripts = table_of(inputs[self.transcripts], "transcripts")
            pairs = utterances.merge(transcripts, on="audio_id", how="left").rename(columns={"text": "reference"})
            scores = pairs.join(count_errors(list(pairs["reference"]), list(pairs["hypothesis"])))
            write_table(scores, schemas.Scores, folder / "scores.parquet")
            test, validation = scores[scores["split"] == "test"], scores[scores["split"] == "validation"]
            return {"wer": wer(test), "cer": cer(test), "validation_wer": wer(validation)}

        references = content_of(utterances, "utterance_id", "audio_id", "speaker", "split", "text")
        return Work({"transcripts": inputs[self.transcripts].fingerprint, "references": references}, build)


@dataclass(frozen=True)
class Cell:
    """A place in an experiment's grid. Several may share their scores."""

    experiment: str
    seed: int
    scores: ScoresStep

    @property
    def stages(self) -> list[TrainingStep]:
        return self.scores.transcripts.model.stages

    def labels(self, inputs: Inputs, study: Study) -> Json:
        def hours(stage: TrainingStep) -> float:
            if stage.hours != "all":
                return stage.hours
            return round(hours_in(stage.speech.resolve(inputs).volume(inputs, "all")), 4)

        model = self.scores.transcripts.model
        is_control = isinstance(model, ControlStep)
        stages = model.matched.stages if isinstance(model, ControlStep) else self.stages
        sources = [stage for stage in stages if isinstance(stage, AuxiliaryStep)]
        splits = [stage.speech.resolve(inputs) for stage in sources]
        target = self.scores.transcripts.split.language
        groups = {group_of(study, split.language, target) for split in splits}
        return {
            "experiment": self.experiment,
            "target": target,
            "source": CONTROL * is_control + "+".join(split.language for split in splits) or None,
            "source_group": groups.pop() if len(groups) == 1 and not is_control else None,
            "source_hours": round(sum(map(hours, sources)) / max(len(sources), 1), 10),
            "target_hours": sum(hours(stage) for stage in self.stages if isinstance(stage, TargetStep)),
            "seed": self.seed,
            "model": inputs[model].name,
        }


@dataclass(frozen=True)
class EvaluationsStep(Step):
    """Every model's error counts in one table, labelled with experiment, source, volumes and seed."""

    cells: tuple[Cell, ...]
    study: Study = field(compare=False)
    kind, area, table = "evaluations", "evaluation", ("evaluations", schemas.Evaluations)

    @property
    def parents(self) -> tuple[Step, ...]:
        return tuple(dict.fromkeys(cell.scores for cell in self.cells))

    def labelled(self, inputs: Inputs) -> list[tuple[Json, Artifact]]:
        # `all` can turn out to be a volume that is also asked for by its hours.
        cells = {tuple(cell.labels(inputs, self.study).items()): inputs[cell.scores] for cell in self.cells}
        return [(dict(labels), scores) for labels, scores in cells.items()]

    def work(self, inputs: Inputs, store: Store) -> Work:
        cells = self.labelled(inputs)

        def build(folder: Path) -> Json:
            counts = list(schemas.Counts.to_schema().columns)
            parts = (read_table(scores.folder / "scores.parquet", counts).assign(**labels) for labels, scores in cells)
            write_parts(parts, schemas.Evaluations, folder / "evaluations.parquet")
            return {"cells": len(cells)}

        return Work({"scores": [[labels, scores.fingerprint] for labels, scores in cells]}, build)
