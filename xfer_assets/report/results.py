"""A run's results, for the terminal and for `--json`."""

from xfer_assets.report.summary import results_table
from xfer_assets.report.terminal import format_table
from xfer_assets.steps.marts import MARTS
from xfer_assets.steps.models import ModelStep
from xfer_assets.steps.report import REPORT_FILE
from xfer_assets.steps.step import Inputs, table_of
from xfer_assets.store import Json
from xfer_assets.study.plan import Plan


def describe_results(plan: Plan, artifacts: Inputs) -> tuple[Json, list[str]]:
    if not plan.report:
        return {"report": None, "verdicts": [], "notes": [], "results": []}, ["The study has no experiments."]
    report = artifacts[plan.report]
    marts = {name: table_of(artifacts[plan.report.marts], name) for name in MARTS}
    models = {artifact.name: step for step, artifact in artifacts.items() if isinstance(step, ModelStep)}
    weights = [(each, models[each["model"]].weights(artifacts)) for each in report.facts["verdicts"]]
    verdicts = [each | {"folder": str(adapter or model)} for each, (model, adapter) in weights]
    facts = {
        "report": str(report.folder / REPORT_FILE),
        "verdicts": verdicts,
        "notes": report.facts["notes"],
        "results": marts["results"].to_dict("records"),
    }
    lines = [format_table(results_table(**marts), ("experiment", "source")), "", *report.facts["notes"], ""]
    lines += ["{experiment}: {text}\nModel: {folder}\n".format(**verdict) for verdict in verdicts]
    return facts, [*lines, f"Report: {facts['report']}"]
