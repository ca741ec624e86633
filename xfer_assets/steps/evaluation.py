"""Transcripts, their scores, and the table of all scores that dbt reads."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from xfer_assets import schemas
from xfer_assets.asr.loading import load_recogniser
from xfer_assets.asr.recogniser import Clip, Hypothesis
from xfer_assets.corpus.ingest import hours_in
from xfer_assets.parquet import read_table, write_parts, write_table
from xfer_assets.schemas import CONTROL
from xfer_assets.similarity.relatedness import group_of
from xfer_assets.stats.error_counts import cer, count_errors, wer
from xfer_assets.steps.data import SplitStep, clips_of
from xfer_assets.steps.models import AuxiliaryStep, ControlStep, ModelStep, TargetStep, TrainingStep
from xfer_assets.steps.step import Inputs, NotReady, Step, Work, table_of
from xfer_assets.store import Json, Store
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
    uses_device = True

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.model, self.split

    @property
    def window(self) -> Window:
        """An untuned model gets the whole window, so that its scores are the published model's."""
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
        held_out = self.split.select(inputs, HELD_OUT).by_audio
        utterances = held_out.table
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
            "audio": held_out.content("audio_id"),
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
        held_out = self.transcripts.split.select(inputs, HELD_OUT)

        def build(folder: Path) -> Json:
            transcripts = table_of(inputs[self.transcripts], "transcripts")
            pairs = held_out.table.merge(transcripts, on="audio_id", how="left").rename(columns={"text": "reference"})
            scores = pairs.join(count_errors(list(pairs["reference"]), list(pairs["hypothesis"])))
            write_table(scores, schemas.Scores, folder / "scores.parquet")
            test, validation = scores[scores["split"] == "test"], scores[scores["split"] == "validation"]
            return {"wer": wer(test), "cer": cer(test), "validation_wer": wer(validation)}

        references = held_out.content("utterance_id", "audio_id", "speaker", "split", "text")
        return Work({"transcripts": inputs[self.transcripts].fingerprint, "references": references}, build)


@dataclass(frozen=True)
class Cell:
    """A place in an experiment's grid. Several may share their scores."""

    experiment: str
    seed: int
    scores: ScoresStep
    arm: str
    volumes: str
    """As the study asks for them, which stays the same when `all` grows."""

    @property
    def stages(self) -> list[TrainingStep]:
        return self.scores.transcripts.model.stages

    def labels(self, inputs: Inputs, study: Study) -> Json:
        def hours(stage: TrainingStep) -> float:
            if stage.hours != "all":
                return stage.hours
            # As they were when it was trained, since a held model has not seen the latest.
            return round(inputs[stage].facts["hours"], 4)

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

    @property
    def optional_parents(self) -> tuple[Step, ...]:
        return self.parents

    def complete(self, inputs: Inputs) -> dict[Cell, Json]:
        """The cells that can be compared, with their labels: every seed is there, and so is the baseline's."""
        lacking = {(cell.arm, cell.volumes) for cell in self.cells if cell.scores not in inputs}
        cells = {
            cell: cell.labels(inputs, self.study) for cell in self.cells if (cell.arm, cell.volumes) not in lacking
        }

        def place(labels: Json) -> tuple[object, ...]:
            return tuple(labels[key] for key in ("experiment", "source", "source_hours", "target_hours"))

        # Models that are held may have had fewer hours than those that were trained again.
        seeds, wanted = defaultdict(set), {each.name: set(each.seeds) for each in self.study.experiments}
        for labels in cells.values():
            seeds[place(labels)].add(labels["seed"])
        return {
            cell: labels
            for cell, labels in cells.items()
            if seeds[place(labels)]
            == seeds[place(labels | {"source": None, "source_hours": 0})]
            == wanted[cell.experiment]
        }

    def labelled(self, inputs: Inputs) -> dict[Cell, Json]:
        """`all` can turn out to be a volume that is also asked for by its hours."""
        distinct = {tuple(labels.items()): cell for cell, labels in self.complete(inputs).items()}
        return {cell: dict(labels) for labels, cell in distinct.items()}

    def work(self, inputs: Inputs, store: Store) -> Work:
        if not (cells := self.labelled(inputs)):
            raise NotReady("No baseline has been scored yet.")

        def build(folder: Path) -> Json:
            totals = []

            def parts() -> Iterator[pd.DataFrame]:
                for cell, labels in cells.items():
                    scores = inputs[cell.scores]
                    counts = read_table(scores.folder / "scores.parquet", list(schemas.Counts.to_schema().columns))
                    test = counts.loc[
                        counts["split"] == "test", ["words", "word_errors", "characters", "character_errors"]
                    ]
                    about = {"volumes": cell.volumes, "scores": scores.name, "test_utterances": len(test)}
                    test_set = cell.scores.transcripts.split.select(inputs, ("test",)).by_audio.content(
                        "audio_id", "text"
                    )
                    totals.append(labels | about | dict(test.sum()) | {"test_set": test_set[:8]})
                    yield counts.assign(**labels)

            write_parts(parts(), schemas.Evaluations, folder / "evaluations.parquet")
            write_table(pd.DataFrame(totals), schemas.Totals, folder / "totals.parquet")
            return {"cells": len(cells)}

        return Work(
            {"scores": [[labels, cell.volumes, inputs[cell.scores].fingerprint] for cell, labels in cells.items()]},
            build,
        )
