"""A study as one graph of partitions. Dagster's mappings and the order of a run both come from it."""

from itertools import product
from typing import TypeVar, cast

from xfer_assets.asr.whisper_languages import token_for
from xfer_assets.errors import XferError
from xfer_assets.steps.data import CorpusStep, SplitStep, StudyStep
from xfer_assets.steps.evaluation import Cell, EvaluationsStep, ScoresStep, TranscriptsStep
from xfer_assets.steps.marts import MartsStep
from xfer_assets.steps.models import AuxiliaryStep, BaseModelStep, ModelStep, TargetStep
from xfer_assets.steps.report import ReportStep
from xfer_assets.steps.step import Step
from xfer_assets.store import Json
from xfer_assets.study.settings import Experiment, Hours, Study

MAX_CELLS = 20_000

AnyStep = TypeVar("AnyStep", bound=Step)


def _volume_name(hours: Hours) -> str:
    return hours if hours == "all" else f"{hours!r}".removesuffix(".0") + "h"


def _cell_count(experiment: Experiment) -> int:
    arms = 1 + len(experiment.sources) * len(experiment.source_hours)
    return arms * len(experiment.target_hours) * len(experiment.seeds)


class Plan:
    """Made from the settings alone: no data is read."""

    def __init__(self, study: Study) -> None:
        if (size := sum(map(_cell_count, study.experiments))) > MAX_CELLS:
            raise XferError(f"The study's grid has {size} cells, and the limit is {MAX_CELLS}.")
        self.study = study
        self._steps: dict[Step, Step] = {}
        self._root = self._add(StudyStep(None, study.model_dump_json(indent=1)))
        self.cells = [cell for experiment in study.experiments for cell in self._expand(experiment)]
        evaluations = self._add(EvaluationsStep(None, tuple(self.cells)))
        self.marts = self._add(MartsStep(None, evaluations))
        splits = tuple(step for step in self._steps if isinstance(step, SplitStep))
        self.report = self._add(ReportStep(None, study.name, self.marts, splits))
        # What can reveal a mistake in the study comes before anything that takes long.
        self.groundwork = [step for step in self._steps if step.area == "data" or isinstance(step, BaseModelStep)]
        self.steps = list(dict.fromkeys([*self.groundwork, *self._steps]))
        """Parents come before their children."""

    def _add(self, step: AnyStep) -> AnyStep:
        """Work that an earlier experiment has planned keeps that experiment's partition."""
        return cast(AnyStep, self._steps.setdefault(step, step))

    def _split(self, name: str) -> SplitStep:
        language, study = self.study.languages[name], self.study
        corpus = self._add(CorpusStep(name, self._root, name, language.corpus, language.format))
        filters, settings = language.filters or study.filters, language.split or study.split
        return self._add(SplitStep(name, study.name, corpus, filters, settings))

    def _expand(self, experiment: Experiment) -> list[Cell]:
        target = self.study.target_of(experiment)
        target_split = self._split(target)
        base = self._add(BaseModelStep(experiment.model, self._root, experiment.model))
        # One token for every stage of every arm, so that arms differ only in their data.
        token = experiment.language_token or token_for(self.study.code_of(target))
        arms: list[tuple[tuple[str, ...], Hours]] = [
            ((), 0),
            *product(experiment.sources, experiment.source_hours),
        ]
        cells = []
        for seed, (chain, source_hours) in product(experiment.seeds, arms):
            common = seed, experiment.training, token, experiment.window
            start: ModelStep = base
            arm = f"{experiment.name}/baseline"
            for depth, source in enumerate(chain, start=1):
                arm = f"{experiment.name}/{'+'.join(chain[:depth])}@{_volume_name(source_hours)}"
                start = self._add(AuxiliaryStep(f"{arm}/seed{seed}", start, self._split(source), source_hours, *common))
            groups = {self.study.languages[source].group for source in chain}
            for hours in experiment.target_hours:
                # The untouched model has no seed.
                partition = f"{arm}/{_volume_name(hours)}" + (f"/seed{seed}" if chain or hours else "")
                model = self._add(TargetStep(partition, start, target_split, hours, *common)) if hours else start
                transcripts = self._add(TranscriptsStep(partition, model, target_split, token))
                scores = self._add(ScoresStep(partition, transcripts))
                cells.append(Cell(experiment.name, next(iter(groups)) if len(groups) == 1 else None, seed, scores))
        return cells

    def design(self) -> list[Json]:
        """How many models each experiment has, including any that it shares."""
        counts = []
        for experiment in self.study.experiments:
            models = {stage for cell in self.cells if cell.experiment == experiment.name for stage in cell.stages}
            auxiliary = sum(isinstance(model, AuxiliaryStep) for model in models)
            counts.append(
                {
                    "name": experiment.name,
                    "auxiliary_models": auxiliary,
                    "target_models": len(models) - auxiliary,
                }
            )
        return counts
