"""Mistakes that only the data reveals, found before any training."""

from xfer_assets.errors import Infeasible
from xfer_assets.steps.evaluation import HELD_OUT
from xfer_assets.steps.halving import TrialStep
from xfer_assets.steps.models import AuxiliaryStep
from xfer_assets.steps.step import Inputs
from xfer_assets.study.plan import Plan


def require_feasible(plan: Plan, inputs: Inputs) -> None:
    """Check what the splits in `inputs` allow to be checked."""
    models = [(cell.scores.transcripts.model, cell.scores.transcripts.split) for cell in plan.cells]
    models += [(step.model, step.model.speech.resolve(inputs)) for step in plan.steps if isinstance(step, TrialStep)]
    uses = dict.fromkeys(
        (stage.speech, stage.hours, target if isinstance(stage, AuxiliaryStep) else None)
        for model, target in models
        for stage in model.stages
    )
    for speech, hours, target in uses:
        if speech not in inputs:
            continue
        split = speech.resolve(inputs)
        volume = split.select(inputs, hours).table
        if target is None or target not in inputs:
            continue
        leaked = volume[volume["audio_id"].isin(target.utterances(inputs, *HELD_OUT)["audio_id"])]
        if len(leaked):
            raise Infeasible(
                f"The source '{split.language}' would train on {len(leaked)} recordings that '{target.language}' "
                f"is scored on, such as {leaked['utterance_id'].iloc[0]}. Remove them from the source."
            )
