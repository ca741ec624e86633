"""A run's results, for the terminal and for `--json`."""

from xfer_assets.report.gaps import describe_gaps
from xfer_assets.report.summary import results_table
from xfer_assets.report.terminal import format_table, records
from xfer_assets.steps.models import ModelStep
from xfer_assets.steps.report import REPORT_FILE
from xfer_assets.steps.step import Inputs, table_of
from xfer_assets.store import Json
from xfer_assets.study.plan import Plan


def describe_results(plan: Plan, artifacts: Inputs) -> tuple[Json, list[str]]:
    if not plan.report or plan.report not in artifacts:
        empty: Json = {key: [] for key in ("verdicts", "notes", "results", "comparisons", "missing", "held")}
        return empty | {"report": None}, ["There are no results." if plan.report else "The study has no experiments."]
    report = artifacts[plan.report]
    tables = {name: table_of(artifacts[plan.report.marts], name) for name in ("results", "leaderboard", "gains")}
    tables["comparisons"] = table_of(artifacts[plan.report.comparisons], "comparisons")
    models = {artifact.name: step for step, artifact in artifacts.items() if isinstance(step, ModelStep)}
    weights = [(each, models[each["model"]].weights(artifacts)) for each in report.facts["verdicts"]]
    verdicts = [each | {"folder": str(adapter or model)} for each, (model, adapter) in weights]
    facts = {
        "report": str(report.folder / REPORT_FILE),
        "verdicts": verdicts,
        "notes": report.facts["notes"],
        "missing": report.facts["missing"],
        "held": report.facts["held"],
        "results": tables["results"].to_dict("records"),
        "comparisons": records(tables["comparisons"]),
    }
    lines = [format_table(results_table(tables), ("experiment", "source", "verdict")), "", *report.facts["notes"], ""]
    lines += ["{experiment}: {text} {scope}\nModel: {folder}\n".format(**verdict) for verdict in verdicts]
    return facts, [*lines, *describe_gaps(report.facts), f"Report: {facts['report']}"]
