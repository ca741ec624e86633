"""The result tables, which dbt builds in DuckDB from the evaluations."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from filelock import FileLock

from xfer_assets import schemas
from xfer_assets.dbt_project import build_project, copy_project, project_digest
from xfer_assets.parquet import read_table, write_parts, write_table
from xfer_assets.steps.evaluation import EvaluationsStep
from xfer_assets.steps.step import Inputs, Step, Work, table_of
from xfer_assets.store import Json, Store

MARTS: dict[str, type[schemas.Table]] = {
    "results": schemas.Results,
    "leaderboard": schemas.Leaderboard,
    "gains": schemas.Gains,
    "wer_by_volume": schemas.WerByVolume,
    "wer_by_source": schemas.WerBySource,
    "speaker_errors": schemas.SpeakerErrors,
    "score_history": schemas.ScoreHistory,
}


@dataclass(frozen=True)
class MartsStep(Step):
    """Results, leaderboard, gains, both papers' WER tables, errors by speaker, and the history of scores."""

    evaluations: EvaluationsStep
    kind, area = "marts", "results"

    @property
    def parents(self) -> tuple[Step, ...]:
        return (self.evaluations,)

    def _snapshots(self, inputs: Inputs, store: Store) -> tuple[list[Path], bool]:
        """The study's snapshots, and whether the last is of the present evaluations."""
        paths = store.snapshots(self.evaluations.study.name)
        return paths, bool(paths) and paths[-1].stem.endswith(inputs[self.evaluations].fingerprint)

    def prepare(self, inputs: Inputs, store: Store) -> None:
        (folder := store.history(self.evaluations.study.name)).mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            paths, is_current = self._snapshots(inputs, store)
            if not is_current:
                number = int(paths[-1].stem.partition("-")[0]) + 1 if paths else 1
                totals = table_of(inputs[self.evaluations], "totals")
                snapshot = totals.assign(
                    snapshot=number, recorded_at=pd.Timestamp.now("UTC").strftime("%Y-%m-%d %H:%M UTC")
                )
                write_table(
                    snapshot, schemas.Snapshots, folder / f"{number:06}-{inputs[self.evaluations].fingerprint}.parquet"
                )

    def work(self, inputs: Inputs, store: Store) -> Work:
        paths, is_current = self._snapshots(inputs, store)

        def build(folder: Path) -> Json:
            copy_project(project := folder / "dbt")
            shutil.copy(inputs[self.evaluations].folder / "evaluations.parquet", project)
            write_parts(map(read_table, paths), schemas.Snapshots, project / "snapshots.parquet")
            facts = {"dbt_tests": build_project(project, store)}
            for name, schema in MARTS.items():
                write_table(read_table(project / f"{name}.parquet"), schema, folder / f"{name}.parquet")
            shutil.rmtree(project)
            return facts

        recipe = {"evaluations": inputs[self.evaluations].fingerprint, "dbt project": project_digest()}
        return Work(
            recipe | {"history": [self.evaluations.study.name, is_current, *(path.stem for path in paths)]}, build
        )
