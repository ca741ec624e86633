"""What a finished study hands over: its checks, its report and its model."""

import re
from pathlib import Path

import dagster as dg
import pandas as pd
from safetensors.torch import load_file

from xfer_assets.parquet import read_table
from xfer_assets.study.training import Training
from xfer_assets_tests.making import (
    EXPERIMENT,
    add_clips,
    artifact,
    folders,
    write_study,
    xfer,
    xfer_error,
    xfer_failing,
)


def test_the_control_takes_the_steps_of_both_stages_and_lora_stores_adapters(study):
    write_study(study.parent, experiments=[EXPERIMENT | {"control": True, "method": "lora", "target_hours": 0.002}])
    outcome = xfer("run", study)
    assert [row["source"] for row in outcome["results"]] == [None, "control:swh", "swh"]
    source = artifact("auxiliary_model", "full/swh@0.001h/seed0", "model")
    target = artifact("target_model", "full/swh@0.001h/0.002h/seed0", "model")
    control = artifact("control_model", "full/swh@0.001h/0.002h/seed0/control", "model")
    assert [each.facts["steps"] for each in (source, target, control)] == [4, 8, 12]
    assert [path.name for path in target.folder.glob("model/*.safetensors")] == ["adapter_model.safetensors"]
    assert read_table(control.folder / "utterances.parquet").equals(read_table(target.folder / "utterances.parquet"))
    assert [row["comparison"] for row in outcome["comparisons"]].count("source against control") == 1

    xfer("export", study, study.parent / "out")
    merged, start = (load_file(study.parent / name / "model.safetensors") for name in ("out", "model"))
    assert merged.keys() == start.keys()
    assert {name.split(".")[-2] for name in merged if not merged[name].equal(start[name])} == set(
        Training().lora_modules
    )
    assert "not empty" in xfer_error("export", study, study.parent / "out")
    add_clips(study.parent / "kin", [100])
    assert "not up to date (corpus kin" in xfer_error("export", study, study.parent / "other")


def test_a_transcript_stays_text_in_html_csv_and_latex(study):
    table, nasty = study.parent / "kin" / "metadata.csv", "=1+1 <script>alert(1)</script> 5% \\input{x}"
    rows = pd.read_csv(table)
    test = read_table(artifact("split", "kin").folder / "utterances.parquet").query("split == 'test'")
    rows.loc[rows["file_name"].isin(test["utterance_id"]), "transcription"] = nasty
    pd.concat([rows, pd.DataFrame([["<b>gone.wav", nasty, ""]], columns=rows.columns)]).to_csv(table, index=False)
    report = Path(xfer("run", study)["report"])
    html = report.read_text()
    assert "=1+1 &lt;script&gt;alert(1)" in html and "<script" not in html and "<b>" not in html
    assert not re.search(r"(src|href)=\"(?!data:|tables/)", html)
    assert set(pd.read_csv(report.parent / "tables" / "test_transcripts.csv")["reference"]) == {f"'{nasty}"}
    latex = (report.parent / "tables" / "test_transcripts.tex").read_text()
    assert r"=1+1 \textless{}script\textgreater{}" in latex and r"5\% \textbackslash{}input\{x\}" in latex
    assert (report.parent / "figures" / "wer_against_hours_1.pdf").read_bytes().startswith(b"%PDF")


def test_a_diverged_model_fails_its_check_and_is_no_result(study, home):
    write_study(study.parent, experiments=[EXPERIMENT | {"training": {"epochs": 1, "learning_rate": 1e6}}])
    assert "Training diverged" in xfer_failing("run", study)[1]
    assert len(folders(home, "model")) == 3
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        key = dg.AssetCheckKey(dg.AssetKey(["trial", "target_model"]), "learned")
        history = instance.event_log_storage.get_asset_check_execution_history(key, 9)
        assert [each.status.value for each in history] == ["FAILED", "SUCCEEDED", "SUCCEEDED"]
        assert (
            "data:image/png"
            in instance.get_latest_materialization_event(key.asset_key).asset_materialization.metadata["curves"].value
        )
