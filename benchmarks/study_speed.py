"""Time `xfer run` from an empty store beside a script of the stock recipes for the same grid, start-up included.

The first corpus is the target. The script is handed xfer's splits and 16 kHz audio, and makes no statistics or report.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import yaml
from measuring import corpora_argument, show, timed

from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.steps.data import clips_of
from xfer_assets.steps.step import table_of
from xfer_assets.store import Store

MODEL = "openai/whisper-tiny"


def ours(study: dict, folder: Path) -> dict:
    (path := folder / "study.yaml").write_text(yaml.safe_dump(study))
    command = [Path(sys.executable).with_name("xfer"), "run", path, "--json"]
    answer, result = timed(
        lambda: subprocess.check_output(command, env=os.environ | {"XFER_HOME": str(folder / "home")})
    )
    return result | {f"CER, {row['source'] or 'baseline'}": row["cer"] for row in json.loads(answer)["results"]}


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
    _, result = timed(lambda: subprocess.run(command, cwd=Path(__file__).parent, check=True, stdout=sys.stderr))
    return result | {f"CER, {source}": cer for source, cer in json.loads(path.read_text()).items()}


@click.command(help=__doc__)
@corpora_argument
@click.option("--epochs", default=3)
@click.option("--precision", "precisions", multiple=True, default=["bf16", "fp32"], help="The script's.")
def main(corpora: tuple[Path, ...], epochs: int, precisions: tuple[str, ...]) -> None:
    names, training = [corpus.name for corpus in corpora], {"epochs": epochs, "batch_size": 4, "learning_rate": 2e-4}
    experiment = {"model": MODEL, "sources": names[1:], "target_hours": "all", "language_token": "sw"}
    study = {
        "name": "speed",
        "target": names[0],
        "languages": {corpus.name: {"corpus": str(corpus.resolve())} for corpus in corpora},
        "experiments": [experiment | {"training": training | {"precision": "bf16"}}],
    }
    with tempfile.TemporaryDirectory() as folder:
        results = {"xfer": ours(study, Path(folder))}
        for precision in precisions:
            results[f"stock {precision}"] = stock(study, Path(folder), precision)
            show(" after ".join(names), results)


if __name__ == "__main__":
    main()
