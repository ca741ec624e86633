"""What `xfer plan` says: the grid and, given a store, what is outdated and what it will cost."""

from xfer_assets.store import Json, Store
from xfer_assets.study.estimate import estimate
from xfer_assets.study.feasibility import require_feasible
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.plan import Plan


def describe_design(plan: Plan) -> tuple[Json, list[str]]:
    facts: Json = {"experiments": plan.design(), "distinct_models": plan.distinct_models, "outdated": None}
    line = "{name}: {auxiliary_models} auxiliary and {target_models} target models"
    lines = [line.format(**experiment) for experiment in facts["experiments"]]
    return facts, [*lines, f"Distinct models in all: {facts['distinct_models']}."]


def describe_plan(plan: Plan, store: Store) -> tuple[Json, list[str]]:
    facts, lines = describe_design(plan)
    freshness = Freshness(plan.study.name, store, hold=False)
    statuses = {step: freshness.status(step) for step in plan.steps_to_run}
    reasons = {step: status.reason for step, status in statuses.items() if status.reason}
    require_feasible(plan, freshness.artifacts)
    cost = estimate([step for step, status in statuses.items() if not status.is_stored], freshness.artifacts, store)
    partitions = [{"asset": step.asset, "partition": step.partition, "reason": why} for step, why in reasons.items()]
    lines += [f"  {step.label}: {reason}" for step, reason in reasons.items()]
    lines.append(f"{len(reasons)} of {len(statuses)} partitions are outdated.")
    if cost.seconds:
        time = f"{cost.seconds / 3600:.1f} h" if cost.seconds > 5400 else f"{cost.seconds / 60:.0f} min"
        lines.append(f"Training and decoding will take roughly {time} here, and {cost.bytes / 1e9:.1f} GB of disk.")
    lines += [
        f"The size of {name} is unknown until it is downloaded, so it is not costed." for name in cost.not_counted
    ]
    return facts | {"outdated": len(reasons), "partitions": partitions, "estimate": cost._asdict()}, lines
