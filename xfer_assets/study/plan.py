"""A study as one graph of partitions. Dagster's mappings and the order of a run both come from it."""

from itertools import product

from xfer_assets.asr.whisper_languages import token_for
from xfer_assets.errors import XferError
from xfer_assets.language_codes import three_letter_code
from xfer_assets.steps.data import Speech, SplitStep
from xfer_assets.steps.evaluation import Cell, EvaluationsStep, ScoresStep, TranscriptsStep
from xfer_assets.steps.halving import ROUND_BUDGET, RoundStep, SurvivorStep, TrialStep
from xfer_assets.steps.marts import MartsStep
from xfer_assets.steps.models import (
    AuxiliaryStep,
    BaseModelStep,
    ControlStep,
    ModelStep,
    PretrainedStep,
    TargetStep,
    TrainingStep,
)
from xfer_assets.steps.report import ReportStep
from xfer_assets.steps.statistics import ComparisonsStep, CorrelationsStep
from xfer_assets.steps.step import Step
from xfer_assets.store import Json
from xfer_assets.study.fields import Hours
from xfer_assets.study.graph import Graph
from xfer_assets.study.settings import Experiment, FromRanking, Study
from xfer_assets.study.similarity_plan import SimilarityPlan

MAX_CELLS = 20_000

Chain = list[tuple[str, Speech]]
"""The sources of one arm in the order of training, each with its name in partition keys."""


def _volume_name(hours: Hours) -> str:
    return hours if hours == "all" else f"{hours!r}".removesuffix(".0") + "h"


def _largest(volumes: tuple[Hours, ...]) -> Hours:
    return "all" if "all" in volumes else max(volumes)


def _cell_count(experiment: Experiment) -> int:
    sources = experiment.sources
    count = sources.top + sources.bottom if isinstance(sources, FromRanking) else len(sources)
    return (
        (1 + count * len(experiment.source_hours) * (1 + experiment.control))
        * len(experiment.target_hours)
        * len(experiment.seeds)
    )


def phase_of(step: Step) -> int:
    """What can reveal a mistake in the study comes before anything that takes long."""
    return 0 if step.area == "data" or isinstance(step, PretrainedStep) else 1 if step.area == "similarity" else 2


class Plan:
    """Made from the settings alone: no data is read. In every list of steps, parents come before children."""

    def __init__(self, study: Study, may_rank: bool = True) -> None:
        if (size := sum(map(_cell_count, study.experiments))) > MAX_CELLS:
            raise XferError(f"The study's grid has {size} cells, and the limit is {MAX_CELLS}.")
        self.study = study
        self._graph = graph = Graph(study)
        self.similarity = SimilarityPlan(graph)
        self.cells = [cell for experiment in study.experiments for cell in self._expand(experiment)]
        self.marts: MartsStep | None = None
        self.report: ReportStep | None = None
        if self.cells:
            self.report = self._conclude()
            self.marts = self.report.marts

        ranking_goals = [*self.similarity.rankings.values(), *self.similarity.language_id.values()]
        run_goals = [*filter(None, [self.report]), *(ranking_goals if study.similarity or not self.cells else [])]
        self.steps = self._in_order(list(graph.steps) if may_rank else run_goals)
        self.steps_to_rank = self._in_order(ranking_goals)
        self.steps_to_run = self._in_order(run_goals)
        """Without a `similarity` section, a run ranks only if an experiment takes its sources from the ranking."""

    def _conclude(self) -> ReportStep:
        graph, study = self._graph, self.study
        marts = graph.add(MartsStep(None, graph.add(EvaluationsStep(None, tuple(self.cells), study))))
        lenders = tuple((each.name, each.compare_with) for each in study.experiments if each.compare_with)
        comparisons = graph.add(ComparisonsStep(None, marts, lenders, study.statistics.equivalence_bound))
        needed = graph.needed_for([marts])
        rankings = tuple(step for step in self.similarity.rankings.values() if study.similarity or step in needed)
        correlations = graph.add(CorrelationsStep(None, marts, rankings)) if rankings else None
        splits = tuple(step for step in needed if isinstance(step, SplitStep))
        rounds = tuple(step for step in needed if isinstance(step, RoundStep))
        return graph.add(ReportStep(None, graph.root, comparisons, correlations, splits, rounds))

    def _in_order(self, goals: list[Step]) -> list[Step]:
        return sorted(self._graph.needed_for(goals), key=phase_of)

    def _chains(self, experiment: Experiment) -> list[Chain]:
        if isinstance(sources := experiment.sources, FromRanking):
            ranked = self.similarity.sources(self.study.target_of(experiment), sources.top, sources.bottom)
            return [[source] for source in ranked.items()]
        return [[(name, self._graph.split(name)) for name in chain] for chain in sources]

    def _halve(
        self, experiment: Experiment, sources: dict[str, Speech], base: BaseModelStep, target: SplitStep, token: str
    ) -> Speech:
        """The one source that is left. Trials take the first seed, and shares of the largest volumes."""
        add, number = self._graph.add, 0
        splits = tuple(dict.fromkeys(split for source in sources.values() for split in source.possible_splits))
        common = experiment.seeds[0], experiment.method, experiment.training, token, experiment.window
        while len(sources) > 1:
            number, share, trials = number + 1, ROUND_BUDGET / len(sources), []
            for name, source in sources.items():
                first = AuxiliaryStep(None, base, source, _largest(experiment.source_hours), *common, share=share)
                second = TargetStep(None, first, target, _largest(experiment.target_hours), *common, share=share)
                trials.append(add(TrialStep(f"{experiment.name}/{name}", number, second)))
            round = add(RoundStep(experiment.name, tuple(trials), experiment.name))
            places = {f"place{index + 1}": index for index in range(round.places_kept)}
            sources = {
                name: add(SurvivorStep(f"{experiment.name}/{name}", round, splits, index))
                for name, index in places.items()
            }
        return sources["place1"]

    def _expand(self, experiment: Experiment) -> list[Cell]:
        add, target = self._graph.add, self.study.target_of(experiment)
        target_split = self._graph.split(target)
        base = add(BaseModelStep(experiment.model, self._graph.root, experiment.model))
        # One token for every stage of every arm, so that arms differ only in their data.
        token = experiment.language_token or token_for(three_letter_code(self.study.code_of(target)))
        chains = self._chains(experiment)
        if experiment.search == "halving" and len(chains) > 1:
            chains = [
                [("best", self._halve(experiment, dict(chain[0] for chain in chains), base, target_split, token))]
            ]
        arms: list[tuple[Chain, Hours]] = [([], 0), *product(chains, experiment.source_hours)]
        cells = []
        for seed, (chain, source_hours) in product(experiment.seeds, arms):
            common = seed, experiment.method, experiment.training, token, experiment.window
            start: ModelStep = base
            arm = f"{experiment.name}/baseline"
            for depth, (_, source) in enumerate(chain, start=1):
                arm = f"{experiment.name}/{'+'.join(name for name, _ in chain[:depth])}@{_volume_name(source_hours)}"
                start = add(AuxiliaryStep(f"{arm}/seed{seed}", start, source, source_hours, *common))
            for hours in experiment.target_hours:
                # The untouched model has no seed.
                partition = f"{arm}/{_volume_name(hours)}" + (f"/seed{seed}" if chain or hours else "")
                models = {
                    partition: add(TargetStep(partition, start, target_split, hours, *common)) if hours else start
                }
                if experiment.control and hours and isinstance(start, AuxiliaryStep):
                    partition += "/control"
                    models[partition] = add(ControlStep(partition, base, target_split, hours, *common, start))
                for partition, model in models.items():
                    is_random = experiment.method == "scratch" and model is base
                    transcripts = add(TranscriptsStep(partition, model, target_split, token, is_random))
                    volumes = "/".join(map(_volume_name, [source_hours, hours] if chain else [hours]))
                    name = arm + "/control" * isinstance(model, ControlStep)
                    cells.append(Cell(experiment.name, seed, add(ScoresStep(partition, transcripts)), name, volumes))
        return cells

    def design(self) -> list[Json]:
        """How many models each experiment has, including any that it shares."""
        counts = []
        for experiment in self.study.experiments:
            models = {stage for cell in self.cells if cell.experiment == experiment.name for stage in cell.stages}
            auxiliary = sum(isinstance(model, AuxiliaryStep) for model in models)
            counts.append(
                {"name": experiment.name, "auxiliary_models": auxiliary, "target_models": len(models) - auxiliary}
            )
        return counts

    @property
    def distinct_models(self) -> int:
        """One experiment's baseline can be another's auxiliary model, and is then trained once."""
        return len({step.identity for step in self.steps if isinstance(step, TrainingStep)})
