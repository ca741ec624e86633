"""Three small corpora of synthetic speech, and a study of them."""

import csv
import random
from itertools import cycle, product
from pathlib import Path

import soundfile

from xfer_assets.atomic import publish_folder
from xfer_assets.demo.espeak import Espeak
from xfer_assets.store import Store

SENTENCES_PER_LANGUAGE = 160
SPEAKERS = ("m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4", "f5")

# An eSpeak voice, then the subjects, verbs, objects and adverbs that sentences are drawn from.
GRAMMARS = {
    "tsn": (
        "tn",
        "monna, mosadi, ngwana, morutabana, molemi, mosimane, mosetsana, motsomi",
        "o bona, o reka, o batla, o rata, o tlisa, o rekisa",
        "metsi, nama, pula, kgomo, dijo, buka, ntlo, setlhare, tlhapi, koko",
        "gompieno, bosigo, gape, jaanong, kgapetsa, thata",
    ),
    "swh": (
        "sw",
        "mtu, mwanamke, mtoto, mwalimu, mkulima, mvulana, msichana, mwindaji",
        "anaona, ananunua, anataka, anapenda, analeta, anauza",
        "maji, nyama, mvua, mbuzi, chakula, kitabu, nyumba, mti, samaki, kuku",
        "leo, usiku, tena, sasa, daima, sana",
    ),
    "deu": (
        "de",
        "der mann, die frau, das kind, der lehrer, der bauer, der junge, das mädchen, der jäger",
        "sieht, kauft, sucht, liebt, bringt, verkauft",
        "das wasser, das fleisch, den regen, die kuh, das essen, das buch, das haus, den baum, den fisch, das huhn",
        "heute, nachts, wieder, jetzt, immer, gern",
    ),
}

STUDY = """\
# Synthetic speech from eSpeak NG. It exercises the method, and says nothing about these languages.
name: demo
target: tsn  # Setswana, which Whisper does not know
languages:
  tsn: {corpus: synthetic/tsn}
  swh: {corpus: synthetic/swh, group: related}
  deu: {corpus: synthetic/deu, group: unrelated}
split: {train: 0.7, validation: 0.1, test: 0.2}
similarity: {encoders: [openai/whisper-tiny], sentence_encoder: none, utterances: 40}
experiments:
  - name: full
    model: openai/whisper-tiny
    sources: [swh, deu]
    source_hours: [0.05]
    target_hours: [0, 0.01]
    training: {epochs: 4}
"""


def _make_corpus(espeak: Espeak, language: str, folder: Path) -> None:
    voice, *slots = GRAMMARS[language]
    chance = random.Random(language)
    sentences = chance.sample(list(product(*(slot.split(", ") for slot in slots))), SENTENCES_PER_LANGUAGE)
    (folder / "clips").mkdir(parents=True)
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["file_name", "transcription", "speaker_id"])
        for index, (words, speaker) in enumerate(zip(sentences, cycle(SPEAKERS))):
            text, name = " ".join(words), f"clips/{index:03}.wav"
            samples = espeak.speak(text, f"{voice}+{speaker}", chance.randint(140, 175), chance.randint(40, 60))
            soundfile.write(folder / name, samples, espeak.sample_rate)
            table.writerow([name, text, f"synthetic-{speaker}"])


def make_demo(store: Store) -> Path:
    """The demo's study file. It is made once, and may then be edited."""

    def fill(folder: Path) -> None:
        espeak = Espeak()
        for language in GRAMMARS:
            _make_corpus(espeak, language, folder / "synthetic" / language)
        (folder / "study.yaml").write_text(STUDY, encoding="utf-8")

    store.create()
    publish_folder(store.home / "demo", fill)
    return store.home / "demo" / "study.yaml"
