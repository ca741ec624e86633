"""Successive halving: short trials choose among many sources, so that only one is trained in full."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from xfer_assets import schemas
from xfer_assets.errors import NotLearned, XferError
from xfer_assets.parquet import write_table
from xfer_assets.steps.models import TrainingStep
from xfer_assets.steps.ranking import RankedSourceStep
from xfer_assets.steps.step import Inputs, Step, Work
from xfer_assets.store import Artifact, Json, Store

# Each round costs this share of one source's full training, divided equally among its candidates.
ROUND_BUDGET = 0.5


@dataclass(frozen=True)
class TrialStep(Step):
    """Both stages on a share of their hours, scored on the target's validation set. No weights are kept."""

    round: int
    model: TrainingStep
    """It and its source stage are built inside the trial, and are no partitions."""
    kind, area = "trial", "models"
    uses_device = trains = True

    @property
    def asset(self) -> str:
        return f"trial_{self.round}"

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.model.base, *(stage.speech for stage in self.model.stages)

    def can_hold(self, old: Artifact, changed: set[str], inputs: Inputs) -> bool:
        return all(name.endswith(" data") for name in changed)

    def _works(self, inputs: Inputs, store: Store, folder: Path) -> dict[Path, Work]:
        made: dict[Step, Artifact] = {
            stage: Artifact(folder / f"{folder.stem}-{depth}") for depth, stage in enumerate(self.model.stages)
        }
        return {artifact.folder: stage.work({**inputs, **made}, store) for stage, artifact in made.items()}

    def work(self, inputs: Inputs, store: Store) -> Work:
        def build(folder: Path) -> Json:
            stages, outcome = list[Json](), Json()
            try:
                for place, work in (works := self._works(inputs, store, folder)).items():
                    place.mkdir()
                    stages.append(work.build(place))
                outcome = {key: stages[-1][key] for key in ("validation_wer", "validation_cer")}
            except NotLearned as failure:
                outcome = {"not_learned": str(failure)}
            for place in works:
                for leftover in (place, store.workspace(place.stem)):
                    shutil.rmtree(leftover, ignore_errors=True)
            return outcome | {"hours_heard": sum(stage["hours"] * stage["epochs"] for stage in stages)}

        recipes = zip(("source", "target"), self._works(inputs, store, Path("trial")).values(), strict=True)
        return Work({f"{stage} {key}": value for stage, work in recipes for key, value in work.recipe.items()}, build)


@dataclass(frozen=True)
class RoundStep(Step):
    """One round's sources in the order of their validation WER. The better half go on."""

    trials: tuple[TrialStep, ...]
    experiment: str = field(compare=False)
    kind, area, table = "round", "models", ("ranking", schemas.Round)

    @property
    def asset(self) -> str:
        return f"round_{self.trials[0].round}"

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.trials

    @property
    def places_kept(self) -> int:
        return (len(self.trials) + 1) // 2

    def work(self, inputs: Inputs, store: Store) -> Work:
        names = [trial.model.stages[0].speech.resolve(inputs).language for trial in self.trials]

        def build(folder: Path) -> Json:
            table = pd.DataFrame([inputs[trial].facts for trial in self.trials]).assign(language=names)
            if "validation_wer" not in table:
                raise XferError(f"No source learned anything in so short a trial. {table['not_learned'][0]}")
            table = table.sort_values(["validation_wer", "validation_cer", "language"], ignore_index=True)
            table = table.assign(share=self.trials[0].model.share, kept=table.index < self.places_kept)
            write_table(table, schemas.Round, folder / "ranking.parquet")
            return {"kept": list(table["language"][table["kept"]])}

        return Work({"sources": names, "trials": [inputs[trial].fingerprint for trial in self.trials]}, build)


@dataclass(frozen=True)
class SurvivorStep(RankedSourceStep):
    """A source that a round of the search kept."""

    ranking: RoundStep
    kind, area = "survivor", "models"

    @property
    def asset(self) -> str:
        return f"survivor_{self.ranking.trials[0].round}"
