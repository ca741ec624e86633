"""Time everything but the models at the papers' size: 317 models with 7,261 test utterances each.

The speech and the transcripts are synthetic, and nothing is trained. The commands that are timed are the real ones.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import pandas as pd
import soundfile
import yaml
from measuring import run_command

from xfer_assets.asr.recogniser import Hypothesis
from xfer_assets.steps.evaluation import EvaluationsStep, TranscriptsStep
from xfer_assets.steps.models import TrainingStep
from xfer_assets.store import Store
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan

SOURCES = {"luo": "related", "mas": "related", "kik": "unrelated", "som": "unrelated", "swh": "unrelated"}
WORDS = [first + second for first in ("ka", "ti", "mu", "no", "che") for second in ("lo", "pe", "ri", "sa", "ng'o")]


def write_corpus(folder: Path, sizes: dict[str, int]) -> None:
    folder.mkdir()
    noise, splits = np.random.default_rng(list(folder.name.encode())), np.repeat(list(sizes), list(sizes.values()))
    for number in range(len(splits)):
        soundfile.write(folder / f"{number}.wav", noise.uniform(-0.3, 0.3, 3200), 16_000)
    rows = [
        (f"{at}.wav", " ".join(noise.choice(WORDS, 9)), f"{split}{at % 60}", split) for at, split in enumerate(splits)
    ]
    pd.DataFrame(rows, columns=["file_name", "text", "speaker", "split"]).to_csv(folder / "metadata.csv", index=False)


def make_scores(study: Path, store: Store) -> Plan:
    def transcribe(step: TranscriptsStep, inputs: object, clips: list) -> list[Hypothesis]:
        chance = random.Random(step.partition)
        return [Hypothesis(clip.text.replace(chance.choice(WORDS), "x"), False) for clip in clips]

    plan, freshness = Plan(load_study(study)), Freshness("scale", store)
    facts = {"hours": 0.01, "text_too_long_for_model": 0}
    with (
        patch.object(TranscriptsStep, "_transcribe", transcribe),
        patch.object(TrainingStep, "_train", lambda *_: facts),
    ):
        for step in plan.steps_to_run:
            if step.area != "results" and not isinstance(step, EvaluationsStep):
                freshness.materialize(step)
    return plan


def command(home: Path, *arguments: object) -> dict:
    xfer, environment = Path(sys.executable).with_name("xfer"), os.environ | {"XFER_HOME": str(home)}
    return run_command([xfer, *arguments], env=environment, stdout=subprocess.DEVNULL)


@click.command(help=__doc__)
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option("--prepare", is_flag=True, help="Only make the scores, in FOLDER, to be timed later.")
def main(folder: Path | None, prepare: bool) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = folder or Path(temporary)
        study, home = folder / "study.yaml", folder / "home"
        if not study.exists():
            for language in ["kln", *SOURCES]:
                write_corpus(
                    folder / language, {"train": 200, "validation": 200, "test": 7261 if language == "kln" else 20}
                )
            languages = {name: {"corpus": name, "group": SOURCES.get(name)} for name in ["kln", *SOURCES]}
            grid = {"source_hours": [0.002, 0.004, 0.008], "target_hours": [0, 0.001, 0.002, 0.004, 0.008]}
            experiment = grid | {"model": "openai/whisper-tiny", "sources": list(SOURCES), "seeds": [0, 1, 2, 3]}
            settings = {"name": "scale", "target": "kln", "languages": languages, "split": {"by": "corpus"}}
            study.write_text(yaml.safe_dump(settings | {"experiments": [experiment]}))
        plan = make_scores(study, Store(home))
        if not prepare:
            calls = {
                "run: statistics, marts and report": ["run", study],
                "run with nothing to do": ["run", study],
                "plan": ["plan", study],
                "--help": ["--help"],
            }
            print(f"{len(plan.steps_to_run)} partitions, {len({cell.scores for cell in plan.cells})} scored models")
            print(
                pd.DataFrame({name: command(home, *call) for name, call in calls.items()}).T.to_markdown(floatfmt=".2f")
            )


if __name__ == "__main__":
    main()
