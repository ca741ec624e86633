"""One asset for each kind of step, with the plan's partitions and the plan's edges."""

import inspect
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

import dagster as dg

from xfer_assets.defs.edges import dependencies
from xfer_assets.defs.instance import POOL
from xfer_assets.defs.keys import asset_key, identifier
from xfer_assets.defs.liveness import claim_run
from xfer_assets.defs.metadata import check_results, materialization_metadata, schema_metadata
from xfer_assets.errors import NotLearned
from xfer_assets.steps.data import Speech
from xfer_assets.steps.step import Step
from xfer_assets.store import Store
from xfer_assets.study.feasibility import require_feasible
from xfer_assets.study.freshness import Freshness, Materialized
from xfer_assets.study.plan import Plan


def materialize_step(context: dg.AssetExecutionContext, plan: Plan, step: Step, store: Store) -> Materialized:
    if context.run.job_code_origin:
        claim_run(context.instance, context.run.run_id, store)
    freshness = Freshness(plan.study.name, store)
    result = freshness.materialize(step)
    if isinstance(step, Speech):
        require_feasible(plan, freshness.artifacts)
    return result


def _asset(plan: Plan, steps: Sequence[Step], deps: Sequence[dg.AssetDep], store: Store) -> dg.AssetsDefinition:
    first, by_partition = steps[0], {step.partition: step for step in steps}
    table, schema = first.table or (None, None)
    partitions = [step.partition for step in steps if step.partition]
    spec = dg.AssetSpec(
        asset_key(plan, first.asset),
        description=inspect.getdoc(type(first)),
        deps=deps,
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

    @dg.multi_asset(
        name=identifier(plan, first.asset), specs=[spec], check_specs=checks, pool=POOL if first.uses_device else None
    )
    def materialize(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        step = by_partition[context.partition_key if partitions else None]
        try:
            result = materialize_step(context, plan, step, store)
        except NotLearned as failure:
            yield dg.AssetCheckResult(check_name="learned", passed=False, description=str(failure))
            raise
        yield dg.MaterializeResult(
            data_version=dg.DataVersion(result.artifact.fingerprint if step.is_input else plan.study.name),
            metadata=materialization_metadata(plan, result, result.artifact.facts, table),
        )
        yield from check_results(step, result.artifact.facts)

    return materialize


def step_assets(plan: Plan, store: Store) -> list[dg.AssetsDefinition]:
    """Every asset but the marts, which need dbt's slow import."""
    by_asset = defaultdict(list)
    for step in plan.steps:
        if step is not plan.marts:
            by_asset[step.asset].append(step)
    deps = dependencies(plan)
    return [_asset(plan, steps, deps.get(asset, []), store) for asset, steps in by_asset.items()]
