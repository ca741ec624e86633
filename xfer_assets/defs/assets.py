"""One asset for each kind of step, with the plan's partitions and the plan's edges."""

import inspect
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

import dagster as dg

from xfer_assets.defs.keys import asset_key, identifier, keys_of
from xfer_assets.defs.metadata import check_results, materialization_metadata, schema_metadata
from xfer_assets.errors import NotLearned
from xfer_assets.steps.data import Speech
from xfer_assets.steps.step import Step
from xfer_assets.store import Store
from xfer_assets.study.feasibility import require_feasible
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.plan import Plan


def _dependencies(plan: Plan, steps: Sequence[Step]) -> list[dg.AssetDep]:
    children: dict[dg.AssetKey, dict[str, list[str]]] = {}
    for step in steps:
        for parent in step.parents:
            for key in keys_of(plan, parent):
                mapping = children.setdefault(key, {})
                if parent.partition and step.partition:
                    mapping.setdefault(parent.partition, []).append(step.partition)
    return [
        dg.AssetDep(key, partition_mapping=dg.StaticPartitionMapping(mapping) if mapping else None)
        for key, mapping in children.items()
    ]


def _asset(plan: Plan, steps: Sequence[Step], store: Store) -> dg.AssetsDefinition:
    first, by_partition = steps[0], {step.partition: step for step in steps}
    table, schema = first.table or (None, None)
    partitions = [step.partition for step in steps if step.partition]
    spec = dg.AssetSpec(
        asset_key(plan, first.asset),
        description=inspect.getdoc(type(first)),
        deps=_dependencies(plan, steps),
        partitions_def=dg.StaticPartitionsDefinition(partitions) if partitions else None,
        group_name=identifier(plan, first.area),
        metadata=schema_metadata(schema) if schema else None,
        code_version=str(first.version),
    )

    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        checks = [
            dg.AssetCheckSpec(name, asset=spec.key, description=says, partitions_def=spec.partitions_def)
            for name, says in first.checks.items()
        ]

    @dg.multi_asset(name=identifier(plan, first.asset), specs=[spec], check_specs=checks)
    def materialize(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        step = by_partition[context.partition_key if partitions else None]
        freshness = Freshness(plan.study.name, store)
        try:
            result = freshness.materialize(step)
        except NotLearned as failure:
            yield dg.AssetCheckResult(check_name="learned", passed=False, description=str(failure))
            raise
        if isinstance(step, Speech):
            require_feasible(plan, freshness.artifacts)
        yield dg.MaterializeResult(
            data_version=dg.DataVersion(result.artifact.fingerprint if step.is_input else plan.study.name),
            metadata=materialization_metadata(result, result.artifact.facts, table),
        )
        yield from check_results(step, result.artifact.facts)

    return materialize


def step_assets(plan: Plan, store: Store) -> list[dg.AssetsDefinition]:
    """Every asset but the marts, which need dbt's slow import."""
    by_asset = defaultdict(list)
    for step in plan.steps:
        if step is not plan.marts:
            by_asset[step.asset].append(step)
    return [_asset(plan, steps, store) for steps in by_asset.values()]
