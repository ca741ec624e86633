"""The statistical tables."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from xfer_assets import schemas
from xfer_assets.parquet import read_table, write_table
from xfer_assets.steps.marts import MartsStep
from xfer_assets.steps.ranking import RankingStep
from xfer_assets.steps.step import Inputs, Step, Work, table_of
from xfer_assets.store import Json, Store

RANKING = "ranking"
"""The overall ranking, as one more measure."""


@dataclass(frozen=True)
class ComparisonsStep(Step):
    """Each source against the baseline, and related sources against unrelated ones and the baseline, with verdicts."""

    marts: MartsStep
    lenders: tuple[tuple[str, str], ...]
    bound: float
    kind, area, table = "comparisons", "results", ("comparisons", schemas.Comparisons)

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.marts.evaluations, self.marts

    def work(self, inputs: Inputs, store: Store) -> Work:
        def build(folder: Path) -> Json:
            from xfer_assets.stats.comparison import System, Utterances, wer_interval
            from xfer_assets.stats.design import Arm, compare_arms

            by_arm, tests = defaultdict(list), dict[str, Utterances]()
            for cell, labels in self.marts.evaluations.labelled(inputs).items():
                scores = inputs[cell.scores]
                counts = read_table(
                    scores.folder / "scores.parquet", ["utterance_id", "speaker", "split", "words", "word_errors"]
                )
                system = System.of(counts[counts["split"] == "test"], labels["seed"], tests.get(labels["target"]))
                tests[labels["target"]] = system.test
                by_arm[Arm(*(labels[field] for field in Arm._fields))].append(system)
            arms = {arm: System.mean_of(seeds) for arm, seeds in by_arm.items()}
            intervals = pd.DataFrame(arm._asdict() | wer_interval(system) for arm, system in arms.items())
            table = compare_arms(arms, table_of(inputs[self.marts], "leaderboard"), dict(self.lenders), self.bound)
            write_table(intervals, schemas.Intervals, folder / "intervals.parquet")
            write_table(table, schemas.Comparisons, folder / "comparisons.parquet")
            return {str(verdict): int(count) for verdict, count in table["verdict"].value_counts().items()}

        return Work({"marts": inputs[self.marts].fingerprint, "lenders": self.lenders, "bound": self.bound}, build)


@dataclass(frozen=True)
class CorrelationsStep(Step):
    """Spearman's rho of each similarity measure with the error rates, and the WER that its first choice lost."""

    marts: MartsStep
    rankings: tuple[RankingStep, ...]
    kind, area, table = "correlations", "results", ("correlations", schemas.Correlations)

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.marts, *self.rankings

    def work(self, inputs: Inputs, store: Store) -> Work:
        def build(folder: Path) -> Json:
            from xfer_assets.stats.correlation import advice, correlate, oriented

            leaderboard, parts = table_of(inputs[self.marts], "leaderboard"), []
            for ranking in self.rankings:
                places = table_of(inputs[ranking], "ranking").set_index("language")["place"]
                closeness = oriented(table_of(inputs[ranking], "similarities")).assign(
                    **{RANKING: -places.astype(float)}
                )
                arms = leaderboard[leaderboard["target"] == ranking.target]
                parts.append((correlate(arms, closeness), advice(arms, closeness)))
            for name, schema, tables in zip(
                ("correlations", "advice"),
                (schemas.Correlations, schemas.Advice),
                zip(*parts, strict=True),
                strict=True,
            ):
                write_table(
                    pd.concat([table for table in tables if len(table)] or tables), schema, folder / f"{name}.parquet"
                )
            return {}

        return Work({"tables": [inputs[parent].fingerprint for parent in self.parents]}, build)
