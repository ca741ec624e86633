"""Time `xfer run` from an empty store beside a script of the stock recipes for the same grid, start-up included.

The first corpus is the target. The script is handed xfer's splits and 16 kHz audio, and makes no statistics or report.
xfer runs before and after it, which shows how far the machine's speed drifted.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import click
import yaml
from measuring import alone_option, corpora_argument, fastest_precision, run_command, show

from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.steps.data import clips_of
from xfer_assets.steps.step import table_of
from xfer_assets.store import Store

MODEL = "openai/whisper-tiny"


def ours(study: dict, folder: Path) -> dict:
    shutil.rmtree(folder / "home", ignore_errors=True)
    (path := folder / "study.yaml").write_text(yaml.safe_dump(study))
    command = [Path(sys.executable).with_name("xfer"), "run", path, "--json"]
    with (folder / "answer.json").open("w+") as answer:
        result = run_command(command, stdout=answer, env=os.environ | {"XFER_HOME": str(folder / "home")})
        answer.seek(0)
        return result | {f"CER, {row['source'] or 'baseline'}": row["cer"] for row in json.load(answer)["results"]}


def stock(study: dict, folder: Path, precision: str) -> dict:
    store, clips, (experiment,) = Store(folder / "home"), {}, study["experiments"]
    for language in study["languages"]:
        split = store.find("split", store.recorded(study["name"], "split", language)["fingerprint"])
        for name, rows in table_of(split, "utterances").groupby("split"):
            clips[f"{language} {name}"] = clips_of(rows, store)
    training = experiment["training"] | {"precision": precision}
    job = experiment | {"model": fetch_model(MODEL), "target": study["target"], "clips": clips, "training": training}
    (path := folder / "job.json").write_text(json.dumps(job, default=str))
    script = "import pathlib, sys, stock_recipe; stock_recipe.run_study(pathlib.Path(sys.argv[1]))"
    command = [sys.executable, "-c", script, path]
    result = run_command(command, cwd=Path(__file__).parent, stdout=sys.stderr)
    return result | {f"CER, {source}": cer for source, cer in json.loads(path.read_text()).items()}


@click.command(help=__doc__)
@corpora_argument
@click.option("--epochs", default=3)
@click.option("--precision", "precisions", multiple=True, help="The script's. By default xfer's, and fp32.")
@alone_option
def main(corpora: tuple[Path, ...], epochs: int, precisions: tuple[str, ...], alone: bool) -> None:
    names, training = [corpus.name for corpus in corpora], {"epochs": epochs, "batch_size": 4, "learning_rate": 2e-4}
    experiment = {"model": MODEL, "sources": names[1:], "target_hours": "all", "language_token": "sw"}
    study = {
        "name": "speed",
        "target": names[0],
        "languages": {corpus.name: {"corpus": str(corpus.resolve())} for corpus in corpora},
        "experiments": [experiment | {"training": training}],
    }
    with tempfile.TemporaryDirectory() as folder:
        results = {"xfer": ours(study, Path(folder))}
        if not alone:
            precisions = precisions or tuple(sorted({fastest_precision(), "fp32"}))
            results |= {f"stock {precision}": stock(study, Path(folder), precision) for precision in precisions}
            results["xfer again"] = ours(study, Path(folder))
        show(" after ".join(names), results)


if __name__ == "__main__":
    main()
