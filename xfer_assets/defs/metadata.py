"""What the UI shows about an asset and about each materialization."""

import base64
import warnings
from typing import Any
from urllib.parse import quote

import dagster as dg
import pandas as pd
from dagster_pandera import pandera_schema_to_dagster_type

from xfer_assets.defs.keys import keys_of
from xfer_assets.markdown import escaped
from xfer_assets.parquet import read_head
from xfer_assets.schemas import Table
from xfer_assets.steps.step import FIGURES, Step
from xfer_assets.store import Json
from xfer_assets.study.freshness import Materialized
from xfer_assets.study.plan import Plan

PREVIEW_ROWS = 12


def schema_metadata(schema: type[Table]) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return {"dagster/column_schema": pandera_schema_to_dagster_type(schema).metadata["schema"]}


def _as_text(cell: Any) -> str:
    return escaped("" if pd.isna(cell) else f"{cell:.4g}" if isinstance(cell, float) else cell)


def preview(table: pd.DataFrame) -> dg.MarkdownMetadataValue:
    shown = table.drop(columns=["audio_id", "recording_id"], errors="ignore")
    return dg.MetadataValue.md(shown.astype(object).map(_as_text).to_markdown(index=False, disable_numparse=True))


def _upstream_links(plan: Plan, result: Materialized) -> dg.MarkdownMetadataValue:
    lines = []
    for step, artifact in result.upstream:
        view = f"?view=partitions&partition={quote(step.partition, safe='')}" if step.partition else ""
        link = f"[{escaped(step.label)}](/assets/{keys_of(plan, step)[0].to_user_string()}{view})"
        lines.append(f"- {link}: `{artifact.name}`" + ", trained before the latest data" * artifact.is_held)
    return dg.MetadataValue.md("\n".join(lines))


def materialization_metadata(plan: Plan, result: Materialized, facts: Json, table: str | None) -> dict[str, Any]:
    metadata = facts | {"path": dg.MetadataValue.path(result.artifact.folder), "reused": not result.was_built}
    if result.upstream:
        metadata["upstream"] = _upstream_links(plan, result)
    if table:
        head, rows = read_head(result.artifact.folder / f"{table}.parquet", PREVIEW_ROWS)
        metadata |= {"dagster/row_count": rows, "preview": preview(head)}
    for figure in sorted(result.artifact.folder.glob(f"{FIGURES}/*.png")):
        image = base64.b64encode(figure.read_bytes()).decode()
        metadata[figure.stem] = dg.MetadataValue.md(f"![{figure.stem}](data:image/png;base64,{image})")
    return metadata


def check_results(step: Step, facts: Json) -> list[dg.AssetCheckResult]:
    """A published artifact is usable, so what fails a check here is a warning, with the ids that offend."""
    offences = {name: facts.get("offences", {}).get(name) for name in step.checks}
    return [
        dg.AssetCheckResult(check_name=name, passed=not found, metadata=found, severity=dg.AssetCheckSeverity.WARN)
        for name, found in offences.items()
    ]
