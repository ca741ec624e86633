"""The report: one HTML file that needs no network."""

from collections.abc import Mapping, Sequence

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from xfer_assets.store import Json


def render_page(
    study: str,
    verdicts: Sequence[Json],
    notes: Sequence[str],
    results: pd.DataFrame,
    data: Mapping[str, Json],
) -> str:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("page.html")
    return page.render(study=study, verdicts=verdicts, notes=notes, results=results, data=data)
