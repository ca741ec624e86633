import shutil
import time
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from xfer_assets.defs.assets import step_assets
from xfer_assets.defs.automation import automation
from xfer_assets.parquet import read_table
from xfer_assets.store import Store
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan
from xfer_assets.study.updates import next_steps
from xfer_assets_tests.making import (
    EXPERIMENT,
    add_clips,
    artifact,
    speaker_in,
    write_study,
    xfer,
    xfer_error,
    xfer_failing,
)


def history(outcome):
    return pd.read_csv(Path(outcome["report"]).parent / "tables" / "score_history.csv").query(
        "source == 'swh' and target_hours > 0"
    )


def test_models_are_held_and_scored_again_and_history_keeps_test_sets_apart(study):
    write_study(study.parent, experiments=[EXPERIMENT | {"target_hours": "all"}])
    before = xfer("run", study)["results"]
    add_clips(study.parent / "kin", [100, 101], speaker_in("test"))
    add_clips(study.parent / "kin", [102, 103], speaker_in("train"))
    held = xfer("run", study, "--evaluate-only")
    assert (held["trained"], len(held["held"]), held["missing"]) == (0, 2, [])
    assert [(row["model"], row["target_hours"], row["test_utterances"] - 2) for row in held["results"]] == [
        (row["model"], row["target_hours"], row["test_utterances"]) for row in before
    ]
    assert "Trained before the latest data" in Path(held["report"]).read_text()
    (model, *_) = xfer("lineage", study, "target_model", "full/baseline/all/seed0")["artifacts"]
    assert model["outdated"] == "changed: training data"

    trained = xfer("run", study)
    assert (trained["trained"], trained["held"]) == (2, [])
    rows = history(trained).query("volumes == '0.001h/all'")
    assert rows["test_utterances"].tolist() == [4, 6, 6] and rows["wer_change"].isna().tolist() == [True, True, False]
    assert "As data arrived" in Path(trained["report"]).read_text()


def test_a_model_that_learned_from_removed_clips_is_not_held(study):
    used = read_table(artifact("auxiliary_model", "full/swh@0.001h/seed0", "model").folder / "utterances.parquet")
    (study.parent / "swh" / used["utterance_id"][0]).unlink()
    outcome = xfer("run", study, "--evaluate-only")
    assert {row["source"] for row in outcome["results"]} == {None}
    (gap,) = outcome["missing"]
    assert gap["cause"].startswith("auxiliary_model full/swh@0.001h/seed0 is outdated") and len(gap["results"]) == 2


def test_one_failure_stops_nothing_unrelated_and_is_named(study):
    write_study(study.parent, experiments=[EXPERIMENT | {"sources": ["swh", "lin"], "target_hours": 0.002}])
    shutil.move(study.parent / "swh", study.parent / "away")
    outcome, error = xfer_failing("run", study)
    assert [row["source"] for row in outcome["results"]] == [None, "lin"] and outcome["trained"] == 2
    assert "Error: corpus swh: There is no corpus at" in error
    assert (
        "Missing: full/swh@0.001h/0.002h/seed0. corpus swh failed: There is no" in Path(outcome["report"]).read_text()
    )
    shutil.move(study.parent / "away", study.parent / "swh")
    mended = xfer("run", study)
    assert (mended["trained"], mended["missing"], len(mended["results"])) == (0, [], 3)


def test_a_number_is_traced_to_its_models_files_settings_and_versions(study, first_run, home):
    nodes = xfer("lineage", study, "--source", "swh", "--target-hours", "0.002")["artifacts"]
    models = {node["artifact"]: node for node in nodes if node["artifact"].startswith("model/")}
    ours = models[first_run[2]["results"][-1]["model"]]
    assert len(models) == 3 and ours["parents"][0] in models
    assert [(node["partition"], node["outdated"]) for node in nodes if node["outdated"]] == []
    assert (len(ours["utterances"]), ours["settings"]["seed"]) == (15, 0) and "torch" in ours["versions"]
    assert {Path(each["audio"]).parts[-3] for each in ours["utterances"]} == {"kin"}
    assert {Path(each["audio"]).parts[-3] for each in models[ours["parents"][0]]["utterances"]} == {"swh"}
    add_clips(study.parent / "swh", [100])
    reason = xfer("lineage", study, "scores", "full/swh@0.001h/0h/seed0")["artifacts"][0]["outdated"]
    assert reason.endswith("because of corpus swh (changed: corpus)")
    assert "Did you mean 'leaderboard'" in xfer_error("lineage", study, "leaderbord")
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey(["trial", "target_model"])).asset_materialization
    assert (
        f"(/assets/trial/auxiliary_model?view=partitions&partition=full%2Fswh%400.001h%2Fseed0): `{ours['parents'][0]}`"
        in event.metadata["upstream"].value
    )


@pytest.fixture
def watched(study):
    def load(**new_data):
        write_study(
            study.parent, experiments=[EXPERIMENT], new_data={"quiet_seconds": 0, "cron": "0 3 * * *"} | new_data
        )
        plan = Plan(load_study(study))
        return plan, dg.Definitions.merge(dg.Definitions(assets=step_assets(plan, Store())), automation(plan, Store()))

    return load


def on_timer(definitions):
    context = dg.build_schedule_context(repository_def=definitions.get_repository_def())
    return [request.partition_key for request in definitions.schedules[0].evaluate_tick(context).run_requests]


def only_corpora(definitions):
    return dg.Definitions(assets=definitions.assets, schedules=definitions.schedules)


def test_the_schedule_asks_for_changed_corpora_once_they_are_at_rest(study, watched):
    assert on_timer(only_corpora(watched()[1])) == []
    (study.parent / "swh" / "clips" / "3.wav").unlink()
    assert on_timer(only_corpora(watched(quiet_seconds=3600)[1])) == []
    time.sleep(0.02)
    assert on_timer(only_corpora(watched(quiet_seconds=0.01)[1])) == ["swh"]


def test_what_keeps_failing_is_given_up_until_it_changes(study, watched):
    table = study.parent / "swh" / "metadata.csv"
    rows = table.read_text()
    table.write_text(rows + "too,many,cells,here\n")
    definitions = only_corpora(watched()[1])
    for _ in range(3):
        assert on_timer(definitions) == ["swh"]
        dg.materialize(definitions.assets, selection="trial/corpus", partition_key="swh", raise_on_error=False)
    assert on_timer(definitions) == []
    table.write_text(rows)
    assert on_timer(definitions) == ["swh"]


@pytest.mark.parametrize(
    ("action", "trainings"), [("evaluate", []), ("train", ["auxiliary_model full/swh@0.001h/seed0"])]
)
def test_new_data_starts_training_only_where_the_study_allows_it(study, watched, action, trainings):
    add_clips(study.parent / "swh", [100], speaker_in("validation", "swh"))
    plan, definitions = watched(action=action)
    dg.materialize(definitions.assets, selection=["trial/corpus", "trial/split"], partition_key="swh")
    ready = next_steps(plan, Store(), ["swh"], running=[], tried=[])
    assert [step.label for step in ready.values() if "model" in step.asset] == trainings
    assert ready and not next_steps(plan, Store(), ["swh"], [], ready).keys() & ready.keys()
    assert not next_steps(plan, Store(), ["swh"], running=["split swh"], tried=[])
