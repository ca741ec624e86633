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

from xfer_assets.cli import main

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
