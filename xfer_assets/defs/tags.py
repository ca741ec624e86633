"""The tags by which a run says what it makes."""

from collections.abc import Mapping

from xfer_assets.steps.step import Step, label_of
from xfer_assets.study.plan import Plan

_ASSET = "xfer/asset"


def run_tags(plan: Plan, step: Step) -> dict[str, str]:
    return {_ASSET: f"{plan.study.name}/{step.asset}"}


def label_in(plan: Plan, tags: Mapping[str, str]) -> str | None:
    """The label of the run's step, if it is one of this study's."""
    study, _, asset = tags.get(_ASSET, "").partition("/")
    return label_of(asset, tags.get("dagster/partition")) if study == plan.study.name else None
