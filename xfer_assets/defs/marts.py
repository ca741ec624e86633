"""The dbt models as assets, and their tests as asset checks."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, dbt_assets

from xfer_assets.dbt_project import parsed_project
from xfer_assets.defs.assets import materialize_step
from xfer_assets.defs.keys import asset_key, identifier
from xfer_assets.defs.metadata import materialization_metadata, schema_metadata
from xfer_assets.steps.marts import MARTS, MartsStep
from xfer_assets.store import Store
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


def mart_assets(plan: Plan, store: Store) -> list[dg.AssetsDefinition]:
    if (step := plan.marts) is None:
        return []
    parsed = parsed_project(store)

    @dbt_assets(
        manifest=parsed / "manifest.json", name=identifier(plan, "marts"), dagster_dbt_translator=_Translator(plan)
    )
    def marts(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        # The marts take a second and are published together, whichever of them was selected.
        result = materialize_step(context, plan, step, store)
        for name in MARTS:
            if asset_key(plan, name) in context.selected_asset_keys:
                yield dg.MaterializeResult(
                    asset_key=asset_key(plan, name),
                    data_version=dg.DataVersion(result.artifact.fingerprint),
                    metadata=materialization_metadata(plan, result, {}, name),
                )
        passed = result.artifact.facts["dbt_tests"]
        for check in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(asset_key=check.asset_key, check_name=check.name, passed=passed[check.name])

    return [marts]
