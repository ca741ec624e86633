import json
import shutil

import dagster as dg
import pytest

from xfer_assets.defs.assets import step_assets
from xfer_assets.defs.keys import keys_of
from xfer_assets.parquet import read_table
from xfer_assets.store import Store
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan
from xfer_assets_tests.making import add_clips, write_noise, xfer, xfer_error
from xfer_assets_tests.test_encoders_give_every_layer import make_ecapa

LANGUAGES = {
    "kin": {"corpus": "kin"},
    "fin": {"corpus": "fin", "group": "unrelated"},
    "lug": {"corpus": "lug", "group": "related"},
    "swh": {"audio": "swh"},
    "run": {"text": "run.txt"},
    "eng": None,
}
EXPERIMENT = {"model": "whisper", "sources": {"top": 1, "bottom": 1}, "target_hours": 0, "training": {"epochs": 1}}


def write(folder, experiment=EXPERIMENT, **similarity):
    defaults = {"encoders": ["whisper"], "language_id": "ecapa", "sentence_encoder": "none", "rank_by": ["typology"]}
    study = {"name": "trial", "target": "kin", "languages": LANGUAGES, "experiments": [experiment]}
    (folder / "study.yaml").write_text(json.dumps(study | {"similarity": defaults | similarity}))
    return folder / "study.yaml"


@pytest.fixture(scope="module")
def ranked(tmp_path_factory, small_whisper, dbt_cache):
    folder = tmp_path_factory.mktemp("ranked")
    for language in ("kin", "fin", "lug"):
        add_clips(folder / language, range(20))
    write_noise(folder / "swh" / "long.wav", 31)
    (folder / "run.txt").write_text("ka ma 1\n\nti na 2\n", encoding="utf-8-sig")
    shutil.copytree(small_whisper, folder / "whisper")
    make_ecapa(folder / "ecapa")
    shutil.copytree(dbt_cache, folder / "home" / "cache" / "dbt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XFER_HOME", str(folder / "home"))
        return folder, xfer("rank", write(folder)), xfer("rank", write(folder))


@pytest.fixture
def folder(ranked, tmp_path):
    shutil.copytree(ranked[0], tmp_path, dirs_exist_ok=True)
    return tmp_path


def test_each_candidate_gets_the_measures_that_apply_and_nothing_is_trained(ranked):
    folder, facts, again = ranked

    def measured(kind):
        return {row["language"] for row in facts["similarities"] if row["kind"] == kind and row["score"] is not None}

    assert measured("acoustic_cosine") == measured("token_distribution") == {"fin", "lug", "swh"}
    assert measured("character_ngrams") == {"fin", "lug", "run"}
    assert measured("syntax_cosine") == set(facts["ranking"]) == set(LANGUAGES) - {"kin"}
    assert measured("language_id_posterior") == {"swh"}
    assert facts["preselection"]["model"] == "ecapa" and set(facts["preselection"]["top"]) == {"jav", "heb", "swa"}
    assert again == facts | {"materialized": 0}
    assert not (folder / "home" / "artifacts" / "model").exists()


def test_similarity_sees_training_data_only_and_has_figures(folder, home):
    def table(asset, partition, name):
        return read_table(
            home / "artifacts" / asset / Store().recorded("trial", asset, partition)["fingerprint"] / name
        )

    split = table("split", "kin", "utterances.parquet")
    train = split[split["split"] == "train"]
    assert set(table("embeddings", "whisper/kin", "embeddings.parquet")["utterance_id"]) == set(train["utterance_id"])
    assert set(table("text_sample", "kin", "sentences.parquet")["text"]) == set(train["text"])
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey(["trial", "acoustic_similarity"]))
    for figure in ("acoustic_cosine", "acoustic_centred_to_kin_by_layer"):
        assert "data:image/png" in event.asset_materialization.metadata[figure].value


def test_new_audio_is_all_that_is_embedded(folder):
    write_noise(folder / "swh" / "new.wav", 1)
    xfer("rank", folder / "study.yaml")
    store = Store()
    assert (
        store.find("embeddings", store.recorded("trial", "embeddings", "whisper/swh")["fingerprint"]).facts[
            "newly_encoded"
        ]
        == 1
    )


def test_top_and_bottom_become_sources_and_share_models_with_named_ones(folder):
    outcome = xfer("run", folder / "study.yaml")
    assert outcome["trained"] == 2
    assert {row["source"]: row["source_group"] for row in outcome["results"]} == {
        None: None,
        "lug": "related",
        "fin": "unrelated",
    }
    store = Store()
    assert store.find("ranked_source", store.recorded("trial", "ranked_source", "kin/top1")["fingerprint"]).facts == {
        "language": "lug"
    }
    named = xfer("run", write(folder, EXPERIMENT | {"sources": ["lug", "fin"]}))
    assert (named["trained"], named["results"]) == (0, outcome["results"])


def test_dagster_alone_can_train_on_the_top_source(folder):
    plan, instance = Plan(load_study(write(folder, rank_by=["genealogical"]))), dg.DagsterInstance.ephemeral()
    assets = step_assets(plan, Store())
    wanted = ("study", "base_model", "encoder", "ranking", "kin/top1", "full/top1@all/seed0")
    for step in plan.steps:
        if step.asset in wanted or step.partition in wanted:
            result = dg.materialize(
                assets, selection=keys_of(plan, step), partition_key=step.partition, instance=instance
            )
    assert result.get_asset_materialization_events()[0].materialization.metadata["utterances"].value == 16


def test_too_many_hours_of_a_ranked_source_fail_before_training(folder, home):
    study = write(folder, EXPERIMENT | {"source_hours": 5, "target_hours": "all"})
    assert "For lug, 5 h" in xfer_error("run", study)
    assert not (home / "artifacts" / "model").exists()


def test_asking_for_more_sources_than_have_a_corpus_is_named(folder):
    assert "for 3 languages, and 2 besides" in xfer_error("rank", write(folder, EXPERIMENT | {"sources": {"top": 3}}))
    assert "Did you mean 'top'" in xfer_error("rank", write(folder, EXPERIMENT | {"sources": {"tpo": 3}}))


def test_a_missing_encoder_is_never_replaced(folder):
    message = xfer_error("rank", write(folder, language_id="no such model"))
    assert "'no such model'" in message and "folder" in message
