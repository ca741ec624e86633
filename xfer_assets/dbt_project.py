"""Running the shipped dbt project. dbt runs in this process, since starting it costs more than its work."""

import shutil
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path
from typing import Any

from xfer_assets.atomic import publish_folder
from xfer_assets.digests import digest, file_digest
from xfer_assets.errors import XferError
from xfer_assets.shipped import shipped
from xfer_assets.store import Store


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


def _invoke(command: str, project: Path) -> Any:
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager
    from dbt.cli.main import dbtRunner

    places = ["--project-dir", ".", "--profiles-dir", ".", "--target-path", "target"]
    with chdir(project):
        try:
            outcome = dbtRunner().invoke([command, *places, "--log-level", "none", "--log-level-file", "none"])
        finally:
            # The adapter would keep this database, with its tables, for the next study.
            DuckDBConnectionManager.close_all_connections()
    if outcome.exception:
        raise outcome.exception
    return outcome.result


def parsed_project(store: Store) -> Path:
    """dbt's `target` folder, made once for each version of the project."""

    def parse(folder: Path) -> None:
        copy_project(folder)
        _invoke("parse", folder)

    store.create()
    folder = store.cache / "dbt" / f"{version('dbt-core')}-{project_digest()}"
    publish_folder(folder, parse)
    return folder / "target"


def build_project(project: Path, store: Store) -> dict[str, bool]:
    """Each test's outcome. A failed one raises, so that nothing is published."""
    (project / "target").mkdir()
    shutil.copy(parsed_project(store) / "partial_parse.msgpack", project / "target")
    results = _invoke("build", project).results
    if failed := [f"{each.node.name} ({each.message})" for each in results if each.status in ("error", "fail")]:
        raise XferError(f"dbt failed at {', '.join(failed)}.")
    return {each.node.name: each.status == "pass" for each in results if each.node.resource_type == "test"}
