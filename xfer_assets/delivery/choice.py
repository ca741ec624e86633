"""The model that validation chooses in a finished study."""

from typing import NamedTuple

from xfer_assets.errors import XferError, suggest
from xfer_assets.steps.evaluation import TranscriptsStep
from xfer_assets.steps.step import Inputs, table_of
from xfer_assets.store import Json, Store
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.plan import Plan


class Choice(NamedTuple):
    decoding: TranscriptsStep
    inputs: Inputs
    verdict: Json
    result: Json


def choose(plan: Plan, store: Store, experiment: str | None) -> Choice:
    """Without an experiment's name, the best on validation of those for the study's target."""
    if not plan.report:
        raise XferError("The study has no experiments, so it has no model.")
    freshness = Freshness(plan.study.name, store)
    reasons = [(step, freshness.status(step).reason) for step in plan.steps_to_run if step.is_input]
    if plan.report not in freshness.artifacts:
        step, reason = next(each for each in reasons if each[0] not in freshness.artifacts)
        raise XferError(f"The study is not up to date ({step.label} {reason}). Use `xfer run` first.")
    inputs = freshness.artifacts
    verdicts = {verdict["experiment"]: verdict for verdict in inputs[plan.report].facts["verdicts"]}
    if (experiment := experiment or next(iter(verdicts))) not in verdicts:
        raise XferError(f"The study has no experiment '{experiment}'. {suggest(experiment, verdicts)}")
    model, results = verdicts[experiment]["model"], table_of(inputs[plan.report.marts], "results")
    decodings = (cell.scores.transcripts for cell in plan.cells if cell.experiment == experiment)
    decoding = next(each for each in decodings if inputs[each.model].name == model)
    if not decoding.model.stages:
        raise XferError(f"In '{experiment}', validation chooses the untouched {decoding.model.base.model}.")
    result = results[(results["experiment"] == experiment) & (results["model"] == model)].iloc[0]
    return Choice(decoding, inputs, verdicts[experiment], {str(key): value for key, value in result.items()})
