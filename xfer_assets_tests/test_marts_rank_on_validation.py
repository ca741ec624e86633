import dagster as dg
import pandas as pd
import pytest

from xfer_assets import schemas
from xfer_assets.dbt_project import build_project, copy_project
from xfer_assets.defs.metadata import preview
from xfer_assets.errors import XferError
from xfer_assets.parquet import read_table, write_table
from xfer_assets.report.answer import answers
from xfer_assets.stats.comparison import System
from xfer_assets.stats.design import Arm, compare_arms
from xfer_assets.steps.marts import MARTS
from xfer_assets.store import Store

# Word errors in (validation, a short test utterance, a long one), for seeds 0 and 1.
ERRORS = {None: [(5, 2, 8), (5, 2, 10)], "swh": [(4, 2, 6), (2, 2, 8)], "yor": [(6, 0, 1), (6, 0, 1)]}
UTTERANCES = [("validation", 10), ("test", 2), ("test", 18)]


def evaluations():
    return pd.DataFrame(
        {"experiment": "e", "target": "kin", "source": source, "source_group": None, "target_hours": 1}
        | {"source_hours": bool(source), "seed": seed, "model": f"{source}{seed}", "looped": False}
        | {"utterance_id": f"u{words}", "speaker": f"s{words}", "split": split}
        | {f"{kind}words": words for kind in ("", "raw_")}
        | {"word_errors": errors, "raw_word_errors": words, "character_errors": errors, "raw_character_errors": 0}
        | {f"{kind}characters": 5 * words for kind in ("", "raw_")}
        for source, seeds in ERRORS.items()
        for seed, counts in enumerate(seeds)
        for (split, words), errors in zip(UTTERANCES, counts, strict=True)
    )


def build(table, folder, dbt_cache):
    copy_project(folder)
    write_table(table, schemas.Evaluations, folder / "evaluations.parquet")
    # The baseline, before and after its test set changed, and after it changed back.
    totals = {"volumes": "1h", "scores": "", "test_utterances": 2, "words": 10, "characters": 50, "character_errors": 0}
    snapshots = (
        table[:1]
        .assign(**totals, recorded_at="")
        .drop(columns="word_errors")
        .merge(
            pd.DataFrame({"snapshot": [1, 2, 3, 4], "test_set": list("aaba"), "word_errors": [5, 4, 1, 6]}), how="cross"
        )
    )
    write_table(snapshots, schemas.Snapshots, folder / "snapshots.parquet")
    build_project(folder, Store(dbt_cache.parents[1]))
    return {name: read_table(folder / f"{name}.parquet") for name in MARTS}


def test_marts_match_figures_worked_out_on_paper(tmp_path, dbt_cache):
    marts = build(evaluations(), tmp_path, dbt_cache)
    assert marts["results"]["wer"].tolist() == [50, 60, 40, 50, 5, 5]
    assert marts["results"].loc[0, ["cer", "raw_wer", "raw_cer", "validation_wer"]].tolist() == [10, 100, 0, 50]
    assert marts["leaderboard"]["source"].tolist() == ["swh", None, "yor"]
    assert marts["gains"][["source", "wer_gain"]].to_numpy().tolist() == [["swh", 10], ["yor", 50]]
    assert marts["wer_by_volume"][["wer", "lowest_wer", "highest_wer"]].to_numpy().tolist()[:2] == [
        [55, 50, 60],
        [45, 40, 50],
    ]
    assert marts["wer_by_source"]["wer_reduction"].tolist() == pytest.approx([0, 100 * 50 / 55, 100 * 10 / 55])
    assert marts["speaker_errors"][["speaker", "utterances", "words", "wer"]].to_numpy().tolist()[:2] == [
        ["s2", 1, 2, 100],
        ["s18", 1, 18, 50],
    ]

    assert marts["score_history"]["wer_change"].fillna(99).tolist() == [99, -10, 99, 20]

    # Yoruba is by far the best on test, which must not count.
    test = evaluations().query("split == 'test'").fillna("")
    arms = {
        Arm("e", "kin", source or None, None, bool(source), 1): System.mean_of(
            [System.of(rows, seed) for seed, rows in of.groupby("seed")]
        )
        for source, of in test.groupby("source")
    }
    (verdict,) = answers(marts | {"comparisons": compare_arms(arms, marts["leaderboard"], {}, 5)})
    assert (verdict["model"], verdict["verdict"]) == ("swh1", "inconclusive")
    assert (
        "is swh (1 h)" in verdict["text"]
        and "10.0 points lower" in verdict["text"]
        and "50.0% of the test words" in verdict["text"]
    )


def test_unequal_test_sets_fail_a_dbt_test(tmp_path, dbt_cache):
    with pytest.raises(XferError, match="one_test_set_size_for_each_target"):
        build(evaluations()[:-1], tmp_path, dbt_cache)


def test_user_text_stays_text():
    table = pd.DataFrame({"text": ["<script>![x](y) | 1"]})
    assert isinstance(preview(table), dg.MarkdownMetadataValue)
    assert r"\<script\>\!\[x\]\(y\) \| 1" in preview(table).value
