import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hatchling.builders.wheel import WheelBuilder
from huggingface_hub import ModelCard
from praatio import textgrid
from pympi import Eaf

from xfer_assets.corpus import audio
from xfer_assets.parquet import read_table
from xfer_assets.stats.error_counts import cer, count_errors
from xfer_assets.store import Store
from xfer_assets_tests.making import xfer, xfer_error
from xfer_assets_tests.serving import XFER, graphql, ui

ASSETS = "{ assetNodes { assetKey { path } partitionStats { numMaterialized } assetMaterializations { runId } } }"


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The package as its wheel has it. The demo and the UI run from there, outside the checkout."""
    folder = tmp_path_factory.mktemp("site-packages")
    (wheel,) = WheelBuilder(str(Path(__file__).parents[1])).build(directory=str(folder), versions=["standard"])
    shutil.unpack_archive(wheel, folder, "zip")
    return folder, files_in(folder)


@pytest.fixture(scope="module")
def demo(tmp_path_factory, installed):
    folder = tmp_path_factory.mktemp("demo")
    environment = os.environ | {"XFER_HOME": str(folder / ".xfer"), "PYTHONPATH": str(installed[0])}
    return environment, json.loads(subprocess.check_output([XFER, "demo", "--json"], cwd=folder, env=environment))


def test_tuned_models_clearly_beat_zero_shot(demo):
    _, outcome = demo
    tuned = [row["wer"] for row in outcome["results"] if row["target_hours"]]
    zero_shot = [row["wer"] for row in outcome["results"] if not row["target_hours"]]
    assert (outcome["trained"], len(tuned), len(zero_shot)) == (5, 3, 3)
    assert max(tuned) < min(zero_shot) - 30


def test_the_related_source_ranks_first(demo):
    assert demo[1]["ranking"] == ["swh", "deu"]


def test_the_ui_shows_the_run_on_loopback_only_and_nothing_is_written_beside_the_code(demo, installed, tmp_path):
    with ui(cwd=tmp_path, env=demo[0]) as (port, server):
        assets = {"/".join(node["assetKey"]["path"]): node for node in graphql(port, ASSETS)["assetNodes"]}
        connections = [each for child in server.children(recursive=True) for each in child.net_connections()]
    assert assets["demo/target_model"]["partitionStats"] == {"numMaterialized": 3}
    assert len(assets) == 30 and all(node["assetMaterializations"] for node in assets.values())
    assert {each.laddr.ip for each in connections if each.status == "LISTEN"} == {"127.0.0.1"}
    where = [sys.executable, "-c", "import xfer_assets; print(xfer_assets.__file__)"]
    assert subprocess.check_output(where, cwd=tmp_path, env=demo[0], text=True).startswith(str(installed[0]))
    assert files_in(installed[0]) == installed[1]


def run(demo, *arguments):
    return json.loads(subprocess.check_output([XFER, *arguments, "--json"], env=demo[0]))


@pytest.fixture(scope="module")
def exported(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "my model"
    return folder, run(demo, "export", next(Path(demo[0]["XFER_HOME"]).glob("demo/**/*.yaml")), folder)


def test_the_exported_model_is_accurate_in_plain_transformers(exported):
    folder, facts = exported
    # Here one clip is worth 3 points, and one that loops without a bound over 40.
    assert facts["plain_cer"] < facts["cer"] + 5
    assert facts["plain_cer"] < 25
    assert json.loads((folder / "generation_config.json").read_text())["no_repeat_ngram_size"] == 8


def test_the_exported_model_has_a_card_with_its_score_in_plain_transformers(demo, exported):
    folder, facts = exported
    best = min(demo[1]["results"], key=lambda row: (row["validation_wer"], row["validation_cer"]))
    assert facts["wer"] == best["wer"]
    card = ModelCard.load(folder / "README.md")
    assert (card.data.language, card.data.base_model) == ("tsn", "openai/whisper-tiny")
    assert f"{facts['plain_cer']:.1f}" in card.text and best["model"].split("/")[1] in card.text
    assert not any(demo[0]["XFER_HOME"] in path.read_text() for path in [*folder.glob("*.json"), folder / "README.md"])


def test_a_long_recording_is_cut_at_its_silences_and_transcribed(demo, exported, tmp_path):
    store = Store(Path(demo[0]["XFER_HOME"]))
    split = store.find("split", store.recorded("demo", "split", "tsn")["fingerprint"])
    said = read_table(split.folder / "utterances.parquet").query("split == 'test'")[:12]
    sound = np.concatenate([np.pad(audio.load(store.audio.path(each)), (24_000, 0)) for each in said["audio_id"]])
    recording, ends = tmp_path / "a story.flac", (said["duration"] + 1.5).cumsum()
    soundfile.write(recording, np.stack([soxr.resample(sound, 16_000, 44_100)] * 2, axis=1), 44_100)
    for format in ("elan", "textgrid", "text"):
        xfer("transcribe", exported[0], recording, "--format", format, "--output", tmp_path / "out")
    document = Eaf(tmp_path / "out" / "a story.eaf")
    starts, stops, texts = zip(*sorted(document.get_annotation_data_for_tier("automatic transcript")), strict=True)
    assert np.array(starts) / 1000 == pytest.approx(ends - said["duration"], abs=0.5)
    assert np.array(stops) / 1000 == pytest.approx(ends, abs=0.6)
    assert cer(count_errors(list(said["text"]), texts)) < 25
    assert int(dict(document.properties)["lastUsedAnnotationId"]) == max(int(name[1:]) for name in document.annotations)
    assert document.media_descriptors[0]["RELATIVE_MEDIA_URL"] == "./../a%20story.flac"
    (tier,) = textgrid.openTextgrid(tmp_path / "out" / "a story.TextGrid", False).tiers
    assert (
        [entry.label for entry in tier.entries]
        == (tmp_path / "out" / "a story.txt").read_text().splitlines()
        == list(texts)
    )
    assert "exists already" in xfer_error("transcribe", exported[0], recording, "--output", tmp_path / "out")
