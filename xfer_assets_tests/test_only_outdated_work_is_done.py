"""Whole studies through the command line, on a Whisper small enough to train in an instant."""

import json
import shutil
import signal
from pathlib import Path

import dagster as dg
import jiwer
import pytest

from xfer_assets.corpus.text import normalise
from xfer_assets.defs.assets import step_assets
from xfer_assets.errors import XferError
from xfer_assets.parquet import read_table
from xfer_assets.store import Store
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan
from xfer_assets_tests.making import (
    EXPERIMENT,
    add_clips,
    artifact,
    folders,
    write_study,
    xfer,
    xfer_error,
)


def test_the_first_run_does_what_was_planned_and_the_second_does_nothing(first_run):
    _, planned, first, second = first_run
    assert (first["trained"], first["materialized"]) == (3, planned["outdated"])
    assert second == first | {"trained": 0, "materialized": 0}
    cells = [(row["source"], row["source_hours"], row["target_hours"], row["seed"]) for row in first["results"]]
    assert cells == [(None, 0, 0, 0), ("swh", 0.001, 0, 0), (None, 0, 0.002, 0), ("swh", 0.001, 0.002, 0)]
    assert "Split by speaker" in Path(first["report"]).read_text()
    assert (Path(first["verdicts"][0]["folder"]) / "model.safetensors").exists()


def test_results_are_the_test_transcripts_scored(first_run, study):
    scores = read_table(artifact("scores", "full/swh@0.001h/0.002h/seed0").folder / "scores.parquet")
    test = scores[scores["split"] == "test"]
    pair = list(test["reference"].map(normalise)), list(test["hypothesis"].map(normalise))
    result = first_run[2]["results"][-1]
    assert (result["wer"], result["cer"]) == pytest.approx((100 * jiwer.wer(*pair), 100 * jiwer.cer(*pair)))
    trained_on = read_table(Store().artifacts / result["model"] / "utterances.parquet")
    assert len(trained_on) == 15 and not set(trained_on["utterance_id"]) & set(scores["utterance_id"])


def test_dagster_has_each_partition_with_its_fingerprint_and_metadata(study, home):
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        assert not instance.telemetry_enabled
        key = dg.AssetKey(["trial", "scores"])
        assert len(instance.get_materialized_partitions(key)) == 4
        event = instance.get_latest_materialization_event(key).asset_materialization
    assert event.tags["dagster/data_version"] == artifact("scores", event.partition).fingerprint
    assert event.tags["dagster/input_data_version/trial/transcripts"]
    assert {"wer", "cer", "preview", "dagster/row_count"} <= set(event.metadata)


def test_adding_a_source_trains_only_that_source(study, first_run, home):
    write_study(study.parent, experiments=[EXPERIMENT | {"sources": ["swh", "lin", ["swh", "lin"]]}])
    planned = xfer("plan", study)["partitions"]
    assert [each["partition"] for each in planned if each["asset"].startswith(("auxiliary", "target"))] == [
        "full/lin@0.001h/seed0",
        "full/lin@0.001h/0.002h/seed0",
        "full/swh+lin@0.001h/seed0",
        "full/swh+lin@0.001h/0.002h/seed0",
    ]
    outcome = xfer("run", study)
    assert outcome["trained"] == 4 and len(folders(home, "model")) == 7
    assert [row for row in outcome["results"] if row["source"] in (None, "swh")] == first_run[2]["results"]


def test_moving_reordering_and_renaming_redo_nothing(study, home):
    table = study.parent / "kin" / "metadata.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *reversed(rows)]))
    write_study(study.parent, experiments=[EXPERIMENT | {"name": "renamed"}])
    before = {kind: folders(home, kind) for kind in ("corpus", "split", "model", "transcripts", "scores")}
    assert xfer("run", study)["trained"] == 0
    assert {kind: folders(home, kind) for kind in before} == before


def test_new_test_clips_are_decoded_and_nothing_is_trained(study, first_run):
    kept = read_table(artifact("split", "kin").folder / "utterances.parquet")
    add_clips(study.parent / "kin", [100, 101], speaker=kept.loc[kept["split"] == "test", "speaker"].iloc[0])
    outcome = xfer("run", study)
    assert outcome["trained"] == 0
    assert {row["test_utterances"] for row in outcome["results"]} == {first_run[2]["results"][0]["test_utterances"] + 2}


def test_the_plan_says_why(study):
    write_study(study.parent, experiments=[EXPERIMENT | {"window": 30}])
    add_clips(study.parent / "swh", [100])
    reasons = {(each["asset"], each["partition"]): each["reason"] for each in xfer("plan", study)["partitions"]}
    assert reasons["target_model", "full/baseline/0.002h/seed0"] == "changed: window"
    assert reasons["corpus", "swh"] == "changed: corpus"
    assert reasons["split", "swh"] == "waits for corpus swh"
    assert ("transcripts", "full/baseline/0h") not in reasons


def test_other_pretrained_weights_outdate_everything_built_on_them(study):
    with (study.parent / "model" / "config.json").open("a") as config:
        config.write("\n")
    outdated = [each["asset"] for each in xfer("plan", study)["partitions"]]
    assert (outdated.count("target_model"), outdated.count("transcripts"), outdated.count("split")) == (2, 4, 0)


def test_too_many_hours_fail_before_any_training(study, home):
    write_study(study.parent, experiments=[EXPERIMENT | {"seeds": [5], "sources": ["lin"], "source_hours": [1]}])
    assert "For lin, 1 h of training speech are asked for, and 0.0044 h are available" in xfer_error("run", study)
    assert "0.0044 h are available" in xfer_error("run", study)
    assert len(folders(home, "model")) == 3


def test_a_source_that_holds_the_target_test_clips_is_refused(study):
    shutil.rmtree(study.parent / "swh")
    shutil.copytree(study.parent / "kin", study.parent / "swh")
    languages = {"kin": {"corpus": "kin"}, "swh": {"corpus": "swh", "split": {"by": "utterance"}}}
    study.write_text(f"name: trial\ntarget: kin\nlanguages: {languages}\nexperiments: [{{model: model, sources: swh}}]")
    assert "that 'kin' is scored on" in xfer_error("run", study)


def test_an_old_model_is_never_scored_on_a_new_split(study):
    write_study(study.parent, experiments=[EXPERIMENT], split={"seed": 1})
    assets, options = step_assets(Plan(load_study(study)), Store()), {"instance": dg.DagsterInstance.ephemeral()}
    dg.materialize(assets, selection="trial/study", **options)
    dg.materialize(assets, selection="trial/split", partition_key="kin", **options)
    with pytest.raises(XferError, match=r"Materialize target_model full/baseline/0\.002h/seed0 first"):
        dg.materialize(assets, selection="trial/transcripts", partition_key="full/baseline/0.002h/seed0", **options)


def test_a_colleague_with_the_ledger_gets_the_same_splits(study, home, tmp_path, monkeypatch):
    def split_kin():
        assets, instance = step_assets(Plan(load_study(study)), Store()), dg.DagsterInstance.ephemeral()
        dg.materialize(assets, selection="trial/study", instance=instance)
        dg.materialize(assets, selection=["trial/corpus", "trial/split"], partition_key="kin", instance=instance)
        return read_table(artifact("split", "kin").folder / "utterances.parquet")

    add_clips(study.parent / "kin", range(40, 80))
    ours = split_kin()
    monkeypatch.setenv("XFER_HOME", str(tmp_path / "colleague"))
    assert not split_kin().equals(ours)
    ledgers = Path("studies", "trial", "ledgers")
    shutil.copytree(home / ledgers, tmp_path / "colleague" / ledgers, dirs_exist_ok=True)
    assert split_kin().equals(ours)


def test_a_model_that_cannot_be_had_is_named(study):
    write_study(study.parent, experiments=[EXPERIMENT | {"model": "not a hub id"}])
    assert "Cannot download the model 'not a hub id'" in xfer_error("run", study)
    (study.parent / "model" / "model.safetensors").unlink()
    write_study(study.parent, experiments=[EXPERIMENT])
    assert "lacks model.safetensors" in xfer_error("run", study)


def test_ctrl_c_ends_quietly_and_publishes_nothing(study, home, monkeypatch):
    monkeypatch.setattr("xfer_assets.asr.training.train", lambda *_: signal.raise_signal(signal.SIGINT))
    write_study(study.parent, experiments=[EXPERIMENT | {"seeds": [1]}])
    assert xfer_error("run", study).endswith("Aborted!\n")
    assert len(folders(home, "model")) == 3


def test_a_fingerprint_does_not_change_with_keys_that_a_model_does_not_use(study):
    recipe = json.loads(
        (artifact("target_model", "full/baseline/0.002h/seed0", "model").folder / "manifest.json").read_text()
    )["recipe"]
    # As models in stores of format 1 have it. Anything else here would train them all again.
    assert recipe["training"] == EXPERIMENT["training"] | {
        "warmup": 0.1,
        "weight_decay": 0.01,
        "bpe_dropout": 0.2,
        "precision": "auto",
    }
    assert len(recipe) == 7
    training = EXPERIMENT["training"] | {
        "lora_rank": 3,
        "gradient_checkpointing": True,
        "up_to_hours": {1: {}, 9: {"epochs": 9}},
    }
    write_study(study.parent, experiments=[EXPERIMENT | {"training": training}])
    assert [each["asset"] for each in xfer("plan", study)["partitions"]] == ["study", "base_model", "report"]
