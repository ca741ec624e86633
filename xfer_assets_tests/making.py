"""Small corpora and studies for tests."""

import csv
import json
import random
import zlib

import numpy as np
import pandas as pd
import soundfile
import yaml
from click.testing import CliRunner

from xfer_assets.asr.architecture import read_architecture
from xfer_assets.asr.decoding import transcribe
from xfer_assets.asr.descent import Descent
from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.asr.loading import load_recogniser, make_trainable
from xfer_assets.asr.recogniser import Clip
from xfer_assets.asr.training import Job, train
from xfer_assets.cli import main
from xfer_assets.corpus.formats import read_corpus
from xfer_assets.corpus.ingest import ingest
from xfer_assets.corpus.listing import list_content
from xfer_assets.parquet import read_table
from xfer_assets.store import Store
from xfer_assets.study.reading import Reading
from xfer_assets.study.training import Training

SYLLABLES = [consonant + vowel for consonant in "kmnt" for vowel in "aiu"]


def write_noise(path, seconds=0.5, rate=16_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode()))
    soundfile.write(path, noise.uniform(-0.3, 0.3, round(seconds * rate)), rate)


def add_clips(corpus, numbers, speaker=None):
    """Half-second clips of noise by ten speakers, each with a sentence of its own."""
    corpus.mkdir(parents=True, exist_ok=True)
    with (corpus / "metadata.csv").open("a", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        if not file.tell():
            table.writerow(["file_name", "transcription", "speaker_id"])
        for number in numbers:
            write_noise(corpus / "clips" / f"{number}.wav")
            text = " ".join([*random.Random(number).choices(SYLLABLES, k=2), str(number)])
            table.writerow([f"clips/{number}.wav", text, speaker or f"s{number % 10}"])


def write_study(folder, languages=("kin", "swh", "lin"), experiments=({},), **settings):
    study = {
        "name": "trial",
        "target": languages[0],
        "languages": {code: {"corpus": code} for code in languages},
        "experiments": list(experiments),
    }
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(study | settings), encoding="utf-8")
    return path


def utterances(count, speakers=10, first=0, sentences=None, seconds=6.0):
    numbers = range(first, first + count)
    return pd.DataFrame(
        {
            "utterance_id": [f"{n}.wav" for n in numbers],
            "recording_id": [f"{n}.wav" for n in numbers],
            "audio_id": [f"audio{n}" for n in numbers],
            "speaker": [f"s{n % speakers}" if speakers else "" for n in numbers],
            "duration": seconds,
            "text": [f"sentence {n // max(speakers, 1) % sentences if sentences else n}" for n in numbers],
            "corpus_split": "",
        }
    )


def xfer(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def xfer_error(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 1 and not result.stdout, result.output
    return result.stderr


def descend(model, clips, **settings):
    """Train in place, without validation, and return each step's loss."""
    training = Training(**settings)
    descent = Descent(model, clips, training, training.trials[0], 0, accelerator_for(training.precision))
    return [descent.take_step() for _ in range(descent.steps)]


def fit(start, clips, folder, method="full", seed=0, validation=None, **settings):
    """Train as a study's step does. The model is left in `folder / "model"`."""
    settings = Training(**settings).for_volume(1, method, read_architecture(start.model))

    def make():
        model = load_recogniser(start, "sw", "compact", settings.bpe_dropout, method == "scratch")
        return make_trainable(model, clips, method, settings, start, str(start.model))

    job = Job(make, clips, validation or clips, settings, seed, accelerator_for(settings.precision))
    return train(job, folder / "workspace", folder / "model")


def transcripts(weights, clips):
    return [
        found.text for found in transcribe(load_recogniser(weights, "sw", "compact"), clips, accelerator_for("fp32"))
    ]


def write_tones(path, text):
    """Synthetic speech that a very small model can learn: a tone for each character, with gaps between."""
    time = np.arange(1280) / 16_000
    tones = [np.sin(2 * np.pi * 800 * (1 + "aiukmt| b".index(character)) * time) for character in text]
    sound = np.concatenate([part for tone in tones for part in (tone, np.zeros(640))])
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(
        path,
        0.3 * sound + np.random.default_rng(zlib.crc32(str(path.parts[-3:]).encode())).normal(0, 0.003, len(sound)),
        16_000,
    )
    return Clip(path, len(sound) / 16_000, text)


def xfer_failing(*arguments):
    """For a command that fails, and still gives what it has."""
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 1
    return json.loads(result.stdout), result.stderr


def read(corpus, store=None, **settings):
    """The utterances that a corpus gives before it is filtered, and the reason for each of the rest."""
    reading = Reading(**settings)
    kept, dropped = ingest(list_content(read_corpus(corpus, reading), reading=reading), store)
    return kept, dict(zip(dropped["utterance_id"], dropped["reason"], strict=True))


EXPERIMENT = {
    "model": "model",
    "sources": ["swh"],
    "source_hours": [0.001],
    "target_hours": [0, 0.002],
    "training": {"epochs": 1, "learning_rate": 0.002, "batch_size": 2},
}


def artifact(asset, partition, kind=None):
    store = Store()
    return store.find(kind or asset, store.recorded("trial", asset, partition)["fingerprint"])


def folders(home, kind):
    return {path.name for path in (home / "artifacts" / kind).iterdir() if path.is_dir()}


def speaker_in(split, language="kin"):
    kept = read_table(artifact("split", language).folder / "utterances.parquet")
    return kept.loc[kept["split"] == split, "speaker"].iloc[0]
