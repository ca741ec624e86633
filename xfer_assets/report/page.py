"""The report: one HTML file that needs no network, with its tables and figures beside it."""

import base64
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from xfer_assets.corpus.checks import describe_offences
from xfer_assets.parquet import read_table
from xfer_assets.report.answer import answers, chosen_arms
from xfer_assets.report.figures import heat_map, layer_curves
from xfer_assets.report.findings import Findings
from xfer_assets.report.gaps import describe_gaps
from xfer_assets.report.page_tables import page_tables, recent_history
from xfer_assets.report.result_figures import scores_over_time, similarity_against_wer, wer_against_hours
from xfer_assets.report.summary import ARM
from xfer_assets.report.table_files import as_text, write_csv, write_latex
from xfer_assets.similarity.ranking import at_last_layer
from xfer_assets.stats.confusions import align_words, common_errors
from xfer_assets.steps.step import FIGURES
from xfer_assets.store import Json

COMMON_ERRORS = 10
EXAMPLES = {"Among the best": 0.1, "Typical": 0.5, "Among the worst": 0.9}
# Beside the measures that the ranking uses: the Warlpiri paper's.
PAPERS_MEASURE = "acoustic_cosine"
MAX_ROWS_ON_PAGE = 400


def _figures(findings: Findings) -> Iterator[tuple[str, Figure]]:
    """Each with the section that it belongs in."""
    yield "wer_against_hours", wer_against_hours(findings.tables["wer_by_volume"])
    if findings.tables["score_history"]["snapshot"].nunique() > 1:
        yield "history", scores_over_time(recent_history(findings.tables))
    for target, similarity in findings.similarity.items():
        pairs, last = similarity.every_pair, at_last_layer(similarity.to_target).dropna(subset="score")
        scores = last[last["measure"].isin(similarity.standings["measure"]) | (last["kind"] == PAPERS_MEASURE)]
        if target == next(iter(findings.similarity)):
            for _, rows in pairs[pairs["measure"].isin(scores["measure"])].groupby("measure", sort=False):
                yield "heat_map", heat_map(rows)
        for _, rows in pairs[(pairs["kind"] == PAPERS_MEASURE) & (pairs["reference"] == target)].groupby("encoder"):
            if rows["layer"].nunique() > 1 and len(scores):
                yield "layer_curves", layer_curves(rows, target)
        sources = findings.tables["wer_by_source"]
        sources = sources[(sources["target"] == target) & sources["source"].isin(scores["language"])]
        for experiment, arms in sources.groupby("experiment"):
            arms = arms[arms["source_hours"] == arms.groupby("source")["source_hours"].transform("max")]
            if len(arms) > 1:
                figure = similarity_against_wer(arms, scores)
                figure.suptitle(f"{experiment}, after {arms['target_hours'].iloc[0]:g} h of {target}")
                yield "similarity_against_wer", figure


def _write_figures(findings: Findings, folder: Path) -> dict[str, list[str]]:
    """As PDF and SVG. The page gets each SVG as an image, in which no script can run."""
    folder.mkdir()
    images: dict[str, list[str]] = {}
    with rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):
        for section, figure in _figures(findings):
            path = folder / f"{section}_{len(images.setdefault(section, [])) + 1}.svg"
            figure.savefig(path)
            # The layout is known now, and finding it takes as long as drawing.
            figure.set_layout_engine("none")
            figure.savefig(path.with_suffix(".pdf"))
            if section == "wer_against_hours":
                figure.savefig(path.with_suffix(".png"))
            images[section].append(f"data:image/svg+xml;base64,{base64.b64encode(path.read_bytes()).decode()}")
    return images


def _errors(findings: Findings, answer: Json) -> tuple[dict[str, pd.DataFrame], list[Json]]:
    """Of the recommended model, on the test set."""
    scores = read_table(findings.scores[answer["experiment"], answer["model"]]).query("split == 'test'")
    scores = scores.assign(wer=100 * scores["word_errors"] / scores["words"]).sort_values("wer", kind="stable")
    picked = scores.iloc[[int(share * len(scores)) for share in EXAMPLES.values()]]
    examples = [
        {"title": title, "utterance": utterance, "pairs": pairs}
        for title, utterance, pairs in zip(EXAMPLES, picked["utterance_id"], align_words(picked), strict=True)
    ]
    arms = chosen_arms(findings.tables["leaderboard"])
    speakers = findings.tables["speaker_errors"].merge(arms.loc[arms["experiment"] == answer["experiment"], ARM])
    return {
        "common_errors": common_errors(scores, COMMON_ERRORS).replace({"": "(nothing)", " ": "(space)"}),
        "speakers": speakers[["speaker", "utterances", "words", "wer", "cer"]].replace({"": "(unnamed)"}),
        "test_transcripts": scores[["utterance_id", "wer", "reference", "hypothesis"]],
    }, examples


def write_report(findings: Findings, page: Path) -> Json:
    """Returns what the terminal prints of it."""
    verdicts = sorted(answers(findings.tables), key=lambda answer: answer["target"] != findings.settings["target"])
    notes = [
        f"{target}: {findings.data[target]['coverage']}"
        for target in dict.fromkeys(each["target"] for each in verdicts)
    ]
    failed = [
        f"{language}: {line}"
        for language, facts in findings.data.items()
        for line in describe_offences(facts["offences"])
    ]
    notes += [f"{name}: every stage uses Whisper's <|{token}|> token." for name, token in findings.tokens.items()]
    error_tables, examples = _errors(findings, verdicts[0])
    tables = page_tables(findings) | error_tables
    (folder := page.parent / "tables").mkdir()
    for name, table in (findings.tables | tables).items():
        write_csv(table, folder / f"{name}.csv")
        if name in tables:
            write_latex(table, folder / f"{name}.tex")
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    templates.globals |= {"as_text": as_text, "is_number": pd.api.types.is_numeric_dtype, "max_rows": MAX_ROWS_ON_PAGE}
    html = templates.get_template("page.html").render(
        study=findings.settings,
        settings=yaml.safe_dump(findings.settings, sort_keys=False, allow_unicode=True, default_flow_style=None),
        verdicts=verdicts,
        notes=notes,
        warnings=describe_gaps(findings.gaps),
        failed_checks=failed,
        tables=tables,
        figures=_write_figures(findings, page.parent / FIGURES),
        examples=examples,
    )
    page.write_text(html, encoding="utf-8")
    return {"verdicts": verdicts, "notes": notes} | findings.gaps
