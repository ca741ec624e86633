import pytest

from xfer_assets.parquet import read_table
from xfer_assets.store import Store
from xfer_assets_tests.making import (
    EXPERIMENT,
    artifact,
    folders,
    write_study,
    xfer,
    xfer_error,
)


def test_clean_shows_and_then_removes_only_what_no_study_needs(study, home):
    assert xfer("clean")["unneeded"] == []
    write_study(study.parent, ["kin"], [EXPERIMENT | {"sources": []}])
    xfer("run", study)
    shown = xfer("clean")
    kinds = [each["kind"] for each in shown["unneeded"]]
    assert (kinds.count("model"), kinds.count("audio"), shown["removed"], len(folders(home, "model"))) == (2, 40, 0, 3)
    with Store().shared():
        assert "A study is running" in xfer_error("clean", "--yes")
    assert xfer("clean", "--yes")["removed"] == len(kinds)
    assert (len(folders(home, "model")), xfer("plan", study)["outdated"]) == (1, 0)
    assert len(list(home.glob("audio/*/*"))) == 40


def test_a_study_whose_file_is_out_of_reach_keeps_everything_until_it_is_forgotten(study, home):
    Store().remember_study("trial", study)
    study.unlink()
    assert xfer("clean", "--yes")["removed"] == 0
    xfer("clean", "--yes", "--forget", "trial")
    assert not folders(home, "model") and not list(home.glob("audio/*/*"))
    assert len(list(home.glob("studies/trial/ledgers/*.parquet"))) == 2


def test_the_estimate_grows_with_the_work_and_needs_no_stored_data(first_run, study, monkeypatch):
    monkeypatch.setattr("xfer_assets.asr.hardware.operations_per_second", lambda *_: 1e9)
    assert xfer("plan", study)["estimate"]["seconds"] == 0

    def cost(model="openai/whisper-large-v3", **changes):
        write_study(study.parent, experiments=[EXPERIMENT | {"model": model, "sources": ["lin"]} | changes])
        return xfer("plan", study)["estimate"]

    assert cost()["bytes"] == pytest.approx((3 + 4) * 4 * 1.55e9, rel=0.02)
    assert cost(method="lora")["bytes"] < cost()["bytes"] / 30
    assert cost(seeds=[0, 1])["seconds"] > 1.5 * cost(target_hours=0.002)["seconds"]
    assert cost("someone/unknown")["not_counted"] == ["someone/unknown"]


def test_withdrawing_a_speaker_outdates_their_models_and_clean_removes_them_with_their_audio(study, home):
    Store().remember_study("trial", study)
    source = artifact("auxiliary_model", "full/swh@0.001h/seed0", "model")
    speaker = read_table(source.folder / "utterances.parquet")["speaker"][0]
    theirs = read_table(artifact("corpus", "swh").folder / "utterances.parquet").query("speaker == @speaker")
    baseline = artifact("target_model", "full/baseline/0.002h/seed0", "model")
    study.write_text(study.read_text().replace("corpus: swh", f"corpus: swh\n    exclude: {speaker}"))
    outdated = {each["partition"] for each in xfer("plan", study)["partitions"] if each["asset"].endswith("t_model")}
    assert outdated == {"full/swh@0.001h/0.002h/seed0"}
    xfer("clean", "--yes")
    assert folders(home, "model") == {baseline.fingerprint} and len(folders(home, "transcripts")) == 2
    assert len(Store().audio.ids()) == 80 - 4 and not Store().audio.ids() & set(theirs["audio_id"])
    assert not any(
        set(theirs["audio_id"]) & set(read_table(path).get("audio_id", ()))
        for path in home.glob("artifacts/*/*/*.parquet")
    )
    assert xfer("run", study)["trained"] == 2
