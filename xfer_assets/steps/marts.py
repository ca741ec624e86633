"""The result tables, which dbt builds in DuckDB from the evaluations."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from xfer_assets import schemas
from xfer_assets.digests import digest, file_digest
from xfer_assets.parquet import read_table, write_table
from xfer_assets.shipped import shipped
from xfer_assets.steps.evaluation import EvaluationsStep
from xfer_assets.steps.step import Inputs, Step, Work
from xfer_assets.store import Json, Store

MARTS: dict[str, type[schemas.Table]] = {
    "results": schemas.Results,
    "leaderboard": schemas.Leaderboard,
    "gains": schemas.Gains,
    "wer_by_volume": schemas.WerByVolume,
    "wer_by_source": schemas.WerBySource,
    "speaker_errors": schemas.SpeakerErrors,
}


def _project_files() -> list[Path]:
    project = shipped("dbt")
    found = [*project.glob("*.yml"), *project.glob("models/**/*.*"), *project.glob("tests/**/*.sql")]
    return sorted(path.relative_to(project) for path in found if not path.name.startswith("."))


def project_digest() -> str:
    return digest({path.as_posix(): file_digest(shipped("dbt") / path) for path in _project_files()})


def copy_project(folder: Path) -> None:
    """dbt works on a copy, by relative paths: it writes nothing beside the code, and no path enters SQL."""
    for path in _project_files():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(shipped("dbt") / path, folder / path)


@dataclass(frozen=True)
class MartsStep(Step):
    """Results, leaderboard, gains, both papers' WER tables, and errors by speaker."""

    evaluations: EvaluationsStep
    dbt_build: Callable[[Path], Json] | None = field(default=None, compare=False)
    """Builds and tests the project in a folder. The orchestrator supplies it."""
    kind, area = "marts", "results"

    @property
    def parents(self) -> tuple[Step, ...]:
        return (self.evaluations,)

    def work(self, inputs: Inputs, store: Store) -> Work:
        def build(folder: Path) -> Json:
            assert self.dbt_build, "marts are built through their Dagster asset"
            project = folder / "dbt"
            copy_project(project)
            shutil.copy(inputs[self.evaluations].folder / "evaluations.parquet", project)
            facts = self.dbt_build(project)
            for name, schema in MARTS.items():
                write_table(read_table(project / f"{name}.parquet"), schema, folder / f"{name}.parquet")
            shutil.rmtree(project)
            return facts

        return Work({"evaluations": inputs[self.evaluations].fingerprint, "dbt project": project_digest()}, build)
