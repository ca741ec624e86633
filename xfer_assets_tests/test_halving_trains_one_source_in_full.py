from pathlib import Path

import pandas as pd
import pytest

from xfer_assets.errors import NotLearned
from xfer_assets.steps.models import TrainingStep
from xfer_assets_tests.making import EXPERIMENT, add_clips, folders, speaker_in, write_study, xfer, xfer_error

SOURCES = ["swh", "lin", "yor"]
SEARCH = EXPERIMENT | {"sources": SOURCES, "search": "halving", "source_hours": 0.004, "target_hours": 0.002}


@pytest.fixture
def searching(study):
    add_clips(study.parent / "yor", range(40))
    return write_study(study.parent, ["kin", *SOURCES], [SEARCH])


def rig(monkeypatch, wers):
    """Noise teaches nothing, so each trial is given its source's score: one for each round, or None for a blank."""
    real = TrainingStep._train

    def train(step, inputs, *rest):
        if step.share == 1:
            return real(step, inputs, *rest)
        wer = wers[step.stages[0].speech.resolve(inputs).language][step.share > 0.2]
        if wer is None:
            raise NotLearned("It is blank.")
        return {"hours": 1, "epochs": 1, "validation_wer": wer, "validation_cer": 0}

    monkeypatch.setattr(TrainingStep, "_train", train)


def test_the_worse_half_is_dropped_and_stays_out_of_the_statistics(searching, monkeypatch):
    rig(monkeypatch, {"swh": [None], "lin": [90, 70], "yor": [95, 60]})
    outcome = xfer("run", searching)
    assert [row["source"] for row in outcome["results"]] == [None, "yor"]
    assert [row["source"] for row in outcome["comparisons"] if row["source"]] == ["yor"]
    search = pd.read_csv(Path(outcome["report"]).parent / "tables" / "search.csv")
    rows = [(1, "lin", True), (1, "yor", True), (1, "swh", False), (2, "yor", True), (2, "lin", False)]
    assert list(search[["round", "language", "kept"]].itertuples(index=False, name=None)) == rows
    (source,) = (node for node in xfer("lineage", searching)["artifacts"] if node["partition"].startswith("aux"))
    assert {Path(each["audio"]).parts[-3] for each in source["utterances"]} == {"yor"}

    add_clips(searching.parent / "kin", [100], speaker_in("validation"))
    again = xfer("run", searching, "--evaluate-only")
    assert (again["trained"], again["missing"]) == (0, [])


def test_trials_train_on_a_share_keep_no_weights_and_decode_no_test_clip(searching, home):
    before = {kind: folders(home, kind) for kind in ("model", "transcripts")}
    outcome = xfer("run", searching)
    search = pd.read_csv(Path(outcome["report"]).parent / "tables" / "search.csv")
    assert search["share"].tolist() == pytest.approx([1 / 6] * 3 + [1 / 4] * 2)
    assert search["hours_heard"].max() < 0.006 / 3 and outcome["trained"] == 5 + 2
    assert [len(folders(home, kind) - old) for kind, old in before.items()] == [2, 1]
    assert {path.name for path in home.glob("artifacts/trial/*/*")} == {"manifest.json"}
    assert xfer("run", searching)["materialized"] == 0


@pytest.mark.parametrize(
    ("change", "message"), [({"sources": [["swh", "lin"]]}, "single languages"), ({"target_hours": 0}, "above 0")]
)
def test_what_cannot_be_searched_is_refused(tmp_path, change, message):
    assert message in xfer_error("plan", write_study(tmp_path, ["kin", *SOURCES], [SEARCH | change]), "--design")
