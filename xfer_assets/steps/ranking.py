"""The ranking of candidate sources, and the sources that experiments take from it."""

from dataclasses import dataclass
from pathlib import Path

from xfer_assets import schemas
from xfer_assets.parquet import write_table
from xfer_assets.similarity.measures import gather
from xfer_assets.similarity.ranking import rank
from xfer_assets.steps.data import Speech, SplitStep
from xfer_assets.steps.similarity import LanguageIdStep, SimilarityStep
from xfer_assets.steps.step import Inputs, Step, Work, table_of
from xfer_assets.store import Json, Store


@dataclass(frozen=True)
class RankingStep(Step):
    """The study's other languages, best source first. `standings` has each one's place on each measure."""

    target: str
    codes: tuple[tuple[str, str], ...]
    matrices: tuple[SimilarityStep, ...]
    language_id: LanguageIdStep | None
    rank_by: tuple[str, ...]
    kind, area, table = "ranking", "similarity", ("ranking", schemas.Ranking)

    @property
    def parents(self) -> tuple[Step, ...]:
        return *self.matrices, *filter(None, [self.language_id])

    def work(self, inputs: Inputs, store: Store) -> Work:
        def build(folder: Path) -> Json:
            codes = dict(self.codes)
            parts = self.language_id.similarities(inputs, self.target, codes) if self.language_id else []
            parts += [table_of(inputs[matrix], "similarities") for matrix in self.matrices]
            every_pair = gather(parts)
            to_target = every_pair[every_pair["reference"] == self.target].reset_index(drop=True)
            ranking, standings = rank(to_target, [name for name in codes if name != self.target], self.rank_by)
            write_table(ranking, schemas.Ranking, folder / "ranking.parquet")
            write_table(standings, schemas.Standings, folder / "standings.parquet")
            candidates = to_target[to_target["language"] != self.target]
            write_table(candidates, schemas.Similarities, folder / "similarities.parquet")
            measures = standings.groupby("evidence", sort=False)["measure"].unique()
            return {"order": list(ranking["language"]), "measures": {name: list(of) for name, of in measures.items()}}

        measured = [inputs[parent].fingerprint for parent in self.parents]
        return Work({"target": self.target, "codes": self.codes, "measures": measured, "rank_by": self.rank_by}, build)


@dataclass(frozen=True)
class RankedSourceStep(Speech):
    """The language at one place of the ranking, counting only those with transcribed speech."""

    ranking: Step
    candidates: tuple[SplitStep, ...]
    index: int
    """From the top, or if negative from the bottom."""
    kind, area = "ranked_source", "similarity"

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.ranking, *self.candidates

    @property
    def possible_splits(self) -> tuple[SplitStep, ...]:
        return self.candidates

    def resolve(self, inputs: Inputs) -> SplitStep:
        splits = {split.language: split for split in self.candidates}
        ranked = [name for name in table_of(inputs[self.ranking], "ranking")["language"] if name in splits]
        return splits[ranked[self.index]]

    def work(self, inputs: Inputs, store: Store) -> Work:
        choice = {"language": self.resolve(inputs).language}
        return Work(choice, lambda _: choice)
