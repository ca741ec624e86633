"""The `xfer` command. Each command imports what it needs, so that `--help` is instant."""

import atexit
import gc
import json
import sqlite3
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from xfer_assets.corpus.format_names import FORMATS
from xfer_assets.errors import XferError

if TYPE_CHECKING:
    from xfer_assets.store import Store
    from xfer_assets.study.plan import Plan

_existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
_study_argument = click.argument("study", type=_existing_file)
_tier_option = click.option("--tier", multiple=True, help="The transcript's tier: a name, a pattern or type:NAME.")
_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (XferError, OSError, sqlite3.OperationalError) as error:
            raise click.ClickException(str(error)) from error


def _answer(as_json: bool, facts: dict[str, Any], lines: list[str]) -> None:
    click.echo(json.dumps(facts, indent=1, allow_nan=False) if as_json else "\n".join(lines))


def _open_study(path: Path) -> "tuple[Plan, Store]":
    """For a command that materializes something, which `xfer ui` should then show."""
    from xfer_assets.store import Store
    from xfer_assets.study.loading import load_study
    from xfer_assets.study.plan import Plan

    graph, store = Plan(load_study(path)), Store()
    store.remember_study(graph.study.name, path)
    return graph, store


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="xfer")
def main() -> None:
    """Cross-lingual transfer studies for low-resource speech recognition.

    All state lies under XFER_HOME (default ./.xfer).
    """
    # The libraries make millions of lasting objects. Seeking cycles in them, as they load and at exit, takes seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--target", required=True, metavar="CODE", help="The language to recognise, by its ISO 639-3 code.")
@_tier_option
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), default="study.yaml", show_default=True)
@_json_option
def init(folder: Path, target: str, tier: tuple[str, ...], output: Path, as_json: bool) -> None:
    """Write a study file for a folder that has a corpus for each language, or is the target's corpus."""
    from xfer_assets.study.drafting import write_draft
    from xfer_assets.study.loading import validated
    from xfer_assets.study.reading import Reading

    with validated("The options are not valid"):
        study = write_draft(folder, target, Reading(tier=tier), output)
    lines = [f"Wrote {output}, with {', '.join(study['languages'])}. Next: xfer plan {output}"]
    _answer(as_json, study | {"path": str(output)}, lines)


@main.command()
@click.argument("corpus")
@click.option("--format", type=click.Choice(FORMATS, False), help="Recognised if left out.")
@_tier_option
@click.option("--column", multiple=True, metavar="FIELD=NAME", help="Such as text=Satz. It can be repeated.")
@click.option("--language", help="Where CORPUS is a study file, the language to read under its settings.")
@_json_option
def inspect(
    corpus: str, format: str | None, tier: tuple[str, ...], column: tuple[str, ...], language: str | None, as_json: bool
) -> None:
    """Read and check one corpus, or a study file's target. Nothing is stored."""
    from xfer_assets.corpus.ingest import require_mostly_usable
    from xfer_assets.corpus.inspection import inspect_corpus
    from xfer_assets.study.loading import language_to_inspect

    options = {"format": format, "tier": tier or None, "columns": [pair.partition("=")[::2] for pair in column] or None}
    settings, filters, split = language_to_inspect(corpus, language, options)
    facts, lines, dropped = inspect_corpus(settings.corpus, settings.reading, filters, split)
    _answer(as_json, facts, lines)
    require_mostly_usable(facts["utterances"], dropped, filters)


@main.command()
@_study_argument
@click.option("--design", is_flag=True, help="Count the grid without reading any data.")
@_json_option
def plan(study: Path, design: bool, as_json: bool) -> None:
    """Show what `run` would do, and why."""
    from xfer_assets.report.plan import describe_design, describe_plan
    from xfer_assets.store import Store
    from xfer_assets.study.loading import load_study
    from xfer_assets.study.plan import Plan

    graph = Plan(load_study(study))
    _answer(as_json, *(describe_design(graph) if design else describe_plan(graph, Store())))


@main.command()
@_study_argument
@_json_option
def rank(study: Path, as_json: bool) -> None:
    """Rank the study's languages as sources for its target. Nothing is trained."""
    from xfer_assets.defs.running import bring_up_to_date
    from xfer_assets.report.ranking import describe_ranking

    graph, store = _open_study(study)
    if not graph.steps_to_rank:
        raise XferError("There is nothing to rank. Add candidates under `languages`; a code alone is enough.")
    outcome = bring_up_to_date(graph, graph.steps_to_rank, store)
    outcome.require_success()
    facts, lines = describe_ranking(graph, outcome.artifacts, every_measure=True)
    _answer(as_json, facts | {"materialized": len(outcome.materialized)}, lines)


@main.command()
@_study_argument
@click.option("--evaluate-only", is_flag=True, help="Train nothing: score the models there are on the latest data.")
@click.option("--jobs", type=click.IntRange(1), help="At most this many models side by side, on a CPU.")
@_json_option
def run(study: Path, evaluate_only: bool, jobs: int | None, as_json: bool) -> None:
    """Bring a study up to date, and print its results."""
    from xfer_assets.defs.running import bring_up_to_date
    from xfer_assets.report.ranking import describe_ranking
    from xfer_assets.report.results import describe_results

    graph, store = _open_study(study)
    outcome = bring_up_to_date(graph, graph.steps_to_run, store, not evaluate_only, jobs)
    if graph.report not in outcome.artifacts:
        outcome.require_success()
    ranked, ranking_lines = describe_ranking(graph, outcome.artifacts, every_measure=False)
    results, result_lines = describe_results(graph, outcome.artifacts)
    counts = {"materialized": len(outcome.materialized), "trained": len(outcome.trained)}
    lines = [*ranking_lines, "", *result_lines] if ranking_lines else result_lines
    lines.append("Partitions materialized: {materialized}. Models trained: {trained}.".format(**counts))
    _answer(as_json, counts | {"ranking": ranked["ranking"]} | results, lines)
    outcome.require_success()


@main.command()
@_study_argument
@click.argument("asset", required=False)
@click.argument("partition", required=False)
@click.option("--experiment")
@click.option("--source", help="A source, `baseline`, `related` or `unrelated`.")
@click.option("--source-hours", type=float)
@click.option("--target-hours", type=float)
@click.option("--seed", type=int)
@click.option("--snapshot", type=click.IntRange(1), help="A row of the history, not of the latest results.")
@_json_option
def lineage(
    study: Path, asset: str | None, partition: str | None, snapshot: int | None, as_json: bool, **row: Any
) -> None:
    """Trace a table's row, or a partition, to its models, utterances, files, settings and versions."""
    from xfer_assets.report.lineage import describe_lineage
    from xfer_assets.store import Store
    from xfer_assets.study.lineage import artifacts_of_partition, artifacts_of_rows, trace
    from xfer_assets.study.loading import load_study
    from xfer_assets.study.plan import Plan

    if asset and any(value is not None for value in (snapshot, *row.values())):
        raise click.UsageError("Name an asset or a row's labels, not both.")
    graph, store = Plan(load_study(study)), Store()
    names = (
        artifacts_of_partition(graph, store, asset, partition)
        if asset
        else artifacts_of_rows(graph, store, row, snapshot)
    )
    nodes = trace(graph, store, names)
    _answer(as_json, {"artifacts": nodes}, describe_lineage(nodes))


@main.command()
@click.argument("ref", type=_existing_file)
@click.argument("hyp", type=_existing_file)
@click.argument("hyp2", type=_existing_file, required=False)
@click.option("--ids/--no-ids", default=None, help="Whether each plain line begins with its utterance's id.")
@click.option("--bound", type=click.FloatRange(0, 100, min_open=True), default=5.0, help="For equivalence, in points.")
@_json_option
def score(ref: Path, hyp: Path, hyp2: Path | None, ids: bool | None, bound: float, as_json: bool) -> None:
    """Score any transcripts: one on each line, or tables with ids. With two, judge HYP against HYP2."""
    from xfer_assets.report.scores import describe_scores
    from xfer_assets.stats.scoring import score_files

    hypotheses = [hyp, *filter(None, [hyp2])]
    _answer(as_json, *describe_scores(score_files([ref, *hypotheses], ids, bound), hypotheses))


@main.command()
@_study_argument
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--experiment", help="Take this experiment's model, not the best of all on validation.")
@_json_option
def export(study: Path, folder: Path, experiment: str | None, as_json: bool) -> None:
    """Write the model that validation chose as an ordinary transformers folder, with a model card."""
    from xfer_assets.delivery.choice import choose

    graph, store = _open_study(study)
    choice = choose(graph, store, experiment)
    from xfer_assets.delivery.export import export

    facts = export(choice, graph.study, store, folder)
    scores = "Test WER {wer:.1f} and CER {cer:.1f}; in plain transformers, {plain_wer:.1f} and {plain_cer:.1f}."
    _answer(as_json, facts, [f"Wrote the model of '{facts['experiment']}' to {folder}.", scores.format(**facts)])


@main.command()
@click.argument("model")
@click.argument("audio", nargs=-1, required=True, type=_existing_file)
@click.option("--format", type=click.Choice(["text", "elan", "textgrid"], False), default="text", show_default=True)
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), default="transcripts", show_default=True)
@click.option("--language-token", help="For a Whisper that xfer did not make.")
@_json_option
def transcribe(
    model: str, audio: tuple[Path, ...], format: str, output: Path, language_token: str | None, as_json: bool
) -> None:
    """Transcribe recordings of any length, cut at their silences. MODEL is a folder or a hub id."""
    from xfer_assets.delivery.transcription import transcribe_files

    files = list(transcribe_files(model, language_token, audio, format, output))
    lines = [f"{each['path']}: {len(each['segments'])} segments" for each in files if "path" in each]
    _answer(as_json, {"files": files}, lines)
    if failed := [each["recording"] for each in files if "error" in each]:
        raise XferError(f"No sound could be read from {', '.join(failed)}.")


@main.command()
@click.option("--forget", multiple=True, metavar="NAME", help="Treat this study as finished with. Its ledgers stay.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@_json_option
def clean(forget: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Show what no study needs, and remove it if you agree."""
    from xfer_assets.store import Store
    from xfer_assets.study.cleaning import describe_leftovers, find_leftovers, remove_leftovers

    store = Store()
    leftovers, removed = find_leftovers(store, forget), []
    click.echo("\n".join(describe_leftovers(leftovers, store)), err=True)
    if (leftovers or forget) and (yes or (sys.stdin.isatty() and click.confirm("Remove these?", err=True))):
        removed = remove_leftovers(leftovers, store, forget)
    freed = sum(leftover.bytes for leftover in removed)
    unneeded = [{"kind": kind, "path": str(path), "bytes": size} for kind, path, size in leftovers]
    hint = " Give --yes to remove them." if leftovers and not removed else ""
    _answer(
        as_json,
        {"unneeded": unneeded, "removed": len(removed), "bytes": freed},
        [f"Freed {freed / 1e6:,.1f} MB.{hint}"],
    )


@main.command()
@_json_option
@click.pass_context
def demo(context: click.Context, as_json: bool) -> None:
    """Make the built-in study, on synthetic speech, and run it."""
    from xfer_assets.demo.study import make_demo
    from xfer_assets.store import Store

    study = make_demo(Store())
    click.echo(f"The demo's speech is synthetic (eSpeak NG). Its study file is {study}", err=True)
    context.invoke(run, study=study, as_json=as_json)


@main.command()
@click.argument("studies", nargs=-1, type=_existing_file)
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
def ui(studies: tuple[Path, ...], port: int) -> None:
    """Serve Dagster's UI on 127.0.0.1. Without STUDIES, it shows those that have been run."""
    from xfer_assets.defs.serving import serve
    from xfer_assets.store import Store
    from xfer_assets.study.loading import studies_to_show

    store = Store()
    serve(studies or studies_to_show(store), port, store)


@main.command()
def worker() -> None:
    """Take runs from `xfer ui` on another machine. It needs XFER_POSTGRES_URL and XFER_REDIS_URL."""
    from xfer_assets.defs.worker import work
    from xfer_assets.store import Store

    work(Store())
