"""Asset keys. Each begins with its study's name, so that studies can share an instance."""

import dagster as dg

from xfer_assets.steps.marts import MARTS, MartsStep
from xfer_assets.steps.step import Step
from xfer_assets.study.plan import Plan


def asset_key(plan: Plan, asset: str) -> dg.AssetKey:
    return dg.AssetKey([plan.study.name, asset])


def keys_of(plan: Plan, step: Step) -> list[dg.AssetKey]:
    return [asset_key(plan, name) for name in (MARTS if isinstance(step, MartsStep) else [step.asset])]


def identifier(plan: Plan, *parts: str) -> str:
    """A name for an op or a group."""
    return "__".join([plan.study.name.replace("-", "_"), *parts])
