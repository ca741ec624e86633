"""The dbt models as assets, and their tests as asset checks."""

import shutil
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DbtCliResource, dbt_assets
from dbt.version import __version__ as dbt_version

from xfer_assets.atomic import publish_folder
from xfer_assets.defs.keys import asset_key, identifier
from xfer_assets.defs.metadata import materialization_metadata, schema_metadata
from xfer_assets.steps.marts import MARTS, MartsStep, copy_project, project_digest
from xfer_assets.store import Json, Store
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.plan import Plan


class _Translator(DagsterDbtTranslator):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan = plan

    def get_asset_key(self, dbt_resource_props: Mapping[str, Any]) -> dg.AssetKey:
        return asset_key(self._plan, dbt_resource_props["name"])

    def get_group_name(self, dbt_resource_props: Mapping[str, Any]) -> str:
        return identifier(self._plan, MartsStep.area)

    def get_metadata(self, dbt_resource_props: Mapping[str, Any]) -> Mapping[str, Any]:
        schema = MARTS.get(dbt_resource_props["name"])
        return schema_metadata(schema) if schema else {}


def _dbt(project: Path) -> DbtCliResource:
    # The environment that holds xfer need not be on PATH.
    executable = shutil.which("dbt", path=sysconfig.get_path("scripts")) or "dbt"
    return DbtCliResource(project_dir=project, profiles_dir=project, dbt_executable=executable)


def parsed_project(store: Store) -> Path:
    """dbt's `target` folder, made once for each version of the project."""

    def parse(folder: Path) -> None:
        copy_project(folder)
        _dbt(folder).cli(["--quiet", "parse"], target_path=folder / "target").wait()

    store.create()
    folder = store.cache / "dbt" / f"{dbt_version}-{project_digest()}"
    publish_folder(folder, parse)
    return folder / "target"


def build_project(project: Path, parsed: Path) -> Json:
    """A failed dbt test raises, so that nothing is published."""
    target = project / "target"
    target.mkdir()
    shutil.copy(parsed / "partial_parse.msgpack", target)
    events = _dbt(project).cli(["build"], manifest=parsed / "manifest.json", target_path=target).stream()
    checks = [event for event in events if isinstance(event, dg.AssetCheckEvaluation)]
    return {"dbt_tests": {check.check_name: check.passed for check in checks}}


def mart_assets(plan: Plan, store: Store) -> list[dg.AssetsDefinition]:
    if plan.marts is None:
        return []
    parsed = parsed_project(store)
    step = replace(plan.marts, dbt_build=lambda project: build_project(project, parsed))

    @dbt_assets(
        manifest=parsed / "manifest.json", name=identifier(plan, "marts"), dagster_dbt_translator=_Translator(plan)
    )
    def marts(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        # The marts take a second and are published together, whichever of them was selected.
        result = Freshness(plan.study.name, store).materialize(step)
        for name in MARTS:
            if asset_key(plan, name) in context.selected_asset_keys:
                yield dg.MaterializeResult(
                    asset_key=asset_key(plan, name),
                    data_version=dg.DataVersion(result.artifact.fingerprint),
                    metadata=materialization_metadata(result, {}, name),
                )
        passed = result.artifact.facts["dbt_tests"]
        for check in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(asset_key=check.asset_key, check_name=check.name, passed=passed[check.name])

    return [marts]
