"""An asset's dependencies: the plan's edges, and the shortcuts that make Dagster's backfills complete.

A backfill that starts from some partitions of one asset searches the graph breadth first, and visits each asset once.
Where two paths of unequal length meet, it loses the partitions of the longer and still reports success. A direct edge
from the start brings them all at once.
"""

from collections import defaultdict

import dagster as dg

from xfer_assets.defs.keys import keys_of
from xfer_assets.steps.step import Step
from xfer_assets.study.plan import Plan


def _with_shortcuts(plan: Plan) -> dict[Step, list[Step]]:
    ancestors: dict[Step, dict[Step, None]] = {}
    above, parent_assets = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for step in plan.steps:
        # The search stops at an asset without partitions.
        parents = [parent for parent in step.parents if parent.partition and step.partition]
        ancestors[step] = {each: None for parent in parents for each in (parent, *ancestors[parent])}
        above[step.asset].update(each.asset for each in ancestors[step])
        parent_assets[step.asset].update(parent.asset for parent in parents)

    def paths_meet(start: str, asset: str) -> bool:
        return sum(start == parent or start in above[parent] for parent in parent_assets[asset]) > 1

    return {
        step: list(dict.fromkeys([*step.parents, *(each for each in found if paths_meet(each.asset, step.asset))]))
        for step, found in ancestors.items()
    }


def dependencies(plan: Plan) -> dict[str, list[dg.AssetDep]]:
    mappings = defaultdict[str, dict[dg.AssetKey, dict[str, list[str]]]](dict)
    for step, parents in _with_shortcuts(plan).items():
        for parent in parents:
            for key in keys_of(plan, parent):
                mapping = mappings[step.asset].setdefault(key, {})
                if parent.partition and step.partition:
                    mapping.setdefault(parent.partition, []).append(step.partition)
    return {
        asset: [
            dg.AssetDep(key, partition_mapping=dg.StaticPartitionMapping(mapping) if mapping else None)
            for key, mapping in of.items()
        ]
        for asset, of in mappings.items()
    }
