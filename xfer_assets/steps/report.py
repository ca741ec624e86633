"""The last step: the study's answer."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from xfer_assets.digests import digest
from xfer_assets.report.findings import Findings, Similarity
from xfer_assets.similarity.measures import gather
from xfer_assets.steps.data import SplitStep, StudyStep
from xfer_assets.steps.halving import RoundStep
from xfer_assets.steps.marts import MARTS, MartsStep
from xfer_assets.steps.models import BaseModelStep
from xfer_assets.steps.ranking import RankingStep
from xfer_assets.steps.statistics import ComparisonsStep, CorrelationsStep
from xfer_assets.steps.step import Inputs, Step, Work, table_of
from xfer_assets.store import Json, Store

REPORT_FILE = "report.html"
_MODEL_FACTS = ("method", "hours", "learning_rate", "epochs", "chosen_epoch", "validation_wer", "precision", "device")


@dataclass(frozen=True)
class ReportStep(Step):
    """One page with the answer and its evidence. Beside it are its tables as CSV and LaTeX, and its figures."""

    study: StudyStep
    comparisons: ComparisonsStep
    correlations: CorrelationsStep | None
    splits: tuple[SplitStep, ...]
    rounds: tuple[RoundStep, ...]
    kind, area, version = "report", "results", 2

    @property
    def marts(self) -> MartsStep:
        return self.comparisons.marts

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.marts, self.comparisons, *self.optional_parents

    @property
    def optional_parents(self) -> tuple[Step, ...]:
        return *filter(None, [self.correlations]), *self.splits, *self.rounds

    def _cause(self, step: Step, inputs: Inputs, store: Store) -> str:
        """Why a partition is not there, followed back to the first that is not."""
        while absent := [parent for parent in step.input_steps if parent not in inputs]:
            step = absent[0]
        error = store.attempts(self.marts.evaluations.study.name, step.asset, step.partition).get("error")
        return f"{step.label} failed: {error}" if error else f"{step.label} is outdated, or was never materialized."

    def gaps(self, inputs: Inputs, store: Store) -> Json:
        """What the results lack, and which of their models have not seen the latest data."""
        evaluations, missing = self.marts.evaluations, dict[str, list[str]]()
        complete = evaluations.complete(inputs)
        lacking = [cell.scores for cell in evaluations.cells if cell not in complete]
        for step in dict.fromkeys([*lacking, *(each for each in [self.correlations] if each and each not in inputs)]):
            cause = (
                "Its baseline or another of its seeds is missing."
                if step in inputs
                else self._cause(step, inputs, store)
            )
            missing.setdefault(cause, []).append(step.partition or step.asset)
        held = dict.fromkeys(stage.partition for cell in complete for stage in cell.stages if inputs[stage].is_held)
        return {"missing": [{"cause": cause, "results": names} for cause, names in missing.items()], "held": list(held)}

    def _similarity(self, ranking: RankingStep, inputs: Inputs) -> Similarity:
        pairs = gather([table_of(inputs[matrix], "similarities") for matrix in ranking.matrices])
        order, standings, to_target = (
            table_of(inputs[ranking], name) for name in ("ranking", "standings", "similarities")
        )
        return Similarity(order, standings, to_target, pairs)

    def findings(self, inputs: Inputs, gaps: Json) -> Findings:
        cells, splits = self.marts.evaluations.complete(inputs), [split for split in self.splits if split in inputs]
        tables = {name: table_of(inputs[self.marts], name) for name in MARTS}
        tables |= {name: table_of(inputs[self.comparisons], name) for name in ("comparisons", "intervals")}
        rankings = self.correlations.rankings if self.correlations and self.correlations in inputs else ()
        if self.correlations and rankings:
            tables |= {name: table_of(inputs[self.correlations], name) for name in ("correlations", "advice")}
        if rounds := [each for each in self.rounds if each in inputs]:
            tables["search"] = (
                pd.concat(
                    table_of(inputs[each], "ranking").assign(experiment=each.experiment, round=each.trials[0].round)
                    for each in rounds
                )
                .set_index(["experiment", "round"])
                .reset_index()
            )
        dropped = [table_of(inputs[split], "dropped").assign(language=split.language) for split in splits]
        stages = {stage: inputs[stage] for cell in cells for stage in cell.stages}
        for stage, made in stages.items():
            if made.facts["text_too_long_for_model"]:
                dropped.append(table_of(made, "dropped").assign(language=stage.speech.resolve(inputs).language))
        tables["dropped"] = pd.concat(dropped)[["language", "reason", "utterance_id", "text"]].drop_duplicates()
        models = [
            {"model": stage.partition, **{key: made.facts.get(key) for key in _MODEL_FACTS}, "artifact": made.name}
            for stage, made in stages.items()
        ]
        tables["models"] = pd.DataFrame(models, columns=["model", *_MODEL_FACTS, "artifact"])
        decodings = {cell.experiment: cell.scores.transcripts for cell in cells}
        bases: dict[str, BaseModelStep] = {each.model.base.model: each.model.base for each in decodings.values()}
        return Findings(
            settings=self.study.settings,
            gaps=gaps,
            tables=tables,
            data={split.language: inputs[split].facts for split in splits},
            tokens={name: of.language_token for name, of in decodings.items() if of.model.base.architecture.is_whisper},
            similarity={ranking.target: self._similarity(ranking, inputs) for ranking in rankings},
            scores={
                (cell.experiment, inputs[cell.scores.transcripts.model].name): inputs[cell.scores].folder
                / "scores.parquet"
                for cell in cells
            },
            revisions={
                name: inputs[base].facts.get("revision", inputs[base].fingerprint) for name, base in bases.items()
            },
            versions=[made.versions for made in stages.values()],
        )

    def work(self, inputs: Inputs, store: Store) -> Work:
        gaps = self.gaps(inputs, store)

        def build(folder: Path) -> Json:
            from xfer_assets.report.page import write_report

            return write_report(self.findings(inputs, gaps), folder / REPORT_FILE)

        recipe = {"settings": digest(self.study.settings_json), "gaps": gaps}
        return Work(
            recipe | {"tables": [inputs[parent].fingerprint for parent in self.parents if parent in inputs]}, build
        )
