import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import dagster as dg
from dagster._core.execution.asset_backfill import AssetBackfillData

from xfer_assets.defs.assets import step_assets
from xfer_assets.defs.keys import asset_key
from xfer_assets.digests import digest
from xfer_assets.steps.marts import MARTS
from xfer_assets.store import Store
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan
from xfer_assets_tests.making import write_study, xfer, xfer_error

GRID = {
    "sources": ["swh", "lin", ["swh", "lin"]],
    "source_hours": [0.5, 1],
    "target_hours": [0, 0.25, 0.75],
    "seeds": [0, 1],
}
RANKED = {"name": "ranked", "sources": {"top": 1, "bottom": 1}}


def test_the_design_is_counted_without_data(tmp_path, home):
    facts = xfer("plan", write_study(tmp_path, experiments=[GRID]), "--design")
    assert facts["experiments"] == [{"name": "full", "auxiliary_models": 12, "target_models": 28}]
    assert not home.exists()


def test_the_example_study_is_valid():
    facts = xfer("plan", Path(__file__).parents[1] / "studies" / "kinyarwanda.yaml", "--design")
    assert facts["experiments"] == [{"name": "full", "auxiliary_models": 5, "target_models": 12}]


def test_experiments_share_identical_models(tmp_path):
    experiments = [
        {"name": "a", "sources": ["swh"]},
        {"name": "b", "sources": ["swh", "lin"]},
        {"name": "c", "sources": ["swh"], "window": 30},
    ]
    facts = xfer("plan", write_study(tmp_path, experiments=experiments), "--design")
    assert [each["auxiliary_models"] + each["target_models"] for each in facts["experiments"]] == [3, 5, 3]
    assert facts["distinct_models"] == 8


def test_the_relatedness_paper_has_its_models_and_shares_them_between_factors():
    facts = xfer("plan", Path(__file__).parents[1] / "studies" / "relatedness.yaml", "--design")
    counts = [(each["auxiliary_models"], each["target_models"]) for each in facts["experiments"]]
    assert counts == [(12, 39)] * 3 + [(6, 12)] + [(12, 39)] * 4
    # The third factor's auxiliary models and baselines, and the fourth's first links and baselines, are the first's.
    assert facts["distinct_models"] == sum(map(sum, counts)) - (12 + 3) - (3 + 3)


def test_an_absurd_grid_is_refused(tmp_path):
    grid = {"seeds": list(range(200)), "target_hours": list(range(200))}
    assert "40000 cells" in xfer_error("plan", write_study(tmp_path, experiments=[grid]), "--design")


def test_every_stage_of_every_arm_has_the_same_language_token(tmp_path):
    plan = Plan(load_study(write_study(tmp_path, ("hin", "swh", "lin"), [GRID])))
    assert {step.language_token for step in plan.steps if hasattr(step, "language_token")} == {"hi"}


def test_only_the_untuned_model_is_decoded_at_30_seconds(tmp_path):
    plan = Plan(load_study(write_study(tmp_path, experiments=[GRID])))
    windows = {step.partition: step.window for step in plan.steps if step.asset == "transcripts"}
    assert windows.pop("full/baseline/0h") == 30 and set(windows.values()) == {"compact"}


def test_dagster_maps_partitions_exactly_as_the_plan_does(tmp_path):
    plan = Plan(load_study(write_study(tmp_path, experiments=[GRID, RANKED])))
    assert max(Counter(step.label for step in plan.steps).values()) == 1
    graph = dg.Definitions(assets=step_assets(plan, Store())).resolve_asset_graph()
    for step in (step for step in plan.steps if step.partition):
        node, mapped = graph.get(asset_key(plan, step.asset)), set()
        for key in node.parent_keys:
            if partitions := graph.get(key).partitions_def:
                upstream = graph.get_partition_mapping(
                    node.key, key
                ).get_upstream_mapped_partitions_result_for_partitions(
                    node.partitions_def.subset_with_partition_keys([step.partition]), node.partitions_def, partitions
                )
                mapped |= {f"{key.path[-1]} {name}" for name in upstream.partitions_subset.get_partition_keys()}
        assert {each.label for each in step.parents if each.partition} <= mapped <= ancestors(step)


def ancestors(step):
    parents = [parent for parent in step.parents if parent.partition]
    return {label for parent in parents for label in (parent.label, *ancestors(parent))}


def test_a_backfill_targets_what_the_plan_says_in_whichever_order_dagster_searches(tmp_path):
    plan = Plan(load_study(write_study(tmp_path, experiments=[GRID | {"control": True, "seeds": 0}, RANKED])))
    graph = dg.Definitions(assets=step_assets(plan, Store())).resolve_asset_graph()
    steps = [step for step in plan.steps if step.partition]

    def targets(assets, partitions):
        keys = [asset_key(plan, asset) for asset in assets]
        data = AssetBackfillData.from_asset_partitions(graph, partitions, keys, None, 0, partitions is None)
        found = data.target_subset.iterate_asset_partitions()
        return {f"{each.asset_key.path[-1]} {each.partition_key}" for each in found if each.partition_key}

    assert targets({step.asset for step in steps}, None) == {step.label for step in steps}
    above = {step: ancestors(step) for step in steps}
    for seed, start in enumerate(
        step for step in steps * 2 if step.asset in ("corpus", "split", "base_model", "auxiliary_model")
    ):
        # The order is otherwise that of a set, which changes with PYTHONHASHSEED.
        for node in graph.asset_nodes:
            node.child_keys = sorted(node.child_keys, key=lambda key, seed=seed: digest([seed, key.path]))
        below = {step.asset for step in steps if any(label.startswith(f"{start.asset} ") for label in above[step])}
        expected = {start.label, *(step.label for step in steps if start.label in above[step])}
        assert targets({start.asset, *below}, [start.partition]) == expected


def test_the_asset_graph(tmp_path, monkeypatch, home, dbt_cache):
    from xfer_assets.definitions import defs

    (home / "cache").mkdir(parents=True)
    (home / "cache" / "dbt").symlink_to(dbt_cache)
    monkeypatch.setenv("XFER_STUDIES", str(write_study(tmp_path, experiments=[GRID, RANKED], name="my-study")))
    plan = Plan(load_study(tmp_path / "study.yaml"))
    dg.Definitions.validate_loadable(defs())
    nodes = list(defs().resolve_asset_graph().asset_nodes)
    assert {node.key.path[0] for node in nodes} == {"my-study"}
    assert all(node.description for node in nodes)
    parents = {node.key.path[1]: {key.path[1] for key in node.parent_keys} for node in nodes}
    # Where several paths meet, an asset also has shortcuts from further up.
    assert parents["scores"] == {"transcripts", "split", "corpus"}
    for asset in (
        "ranking",
        "ranked_source",
        "scores",
        "transcripts",
        *(name for name in parents if "y_model" in name or name == "target_model"),
    ):
        parents[asset] &= {parent.asset for step in plan.steps if step.asset == asset for parent in step.parents}
    assert parents == {
        "study": set(),
        "encoder": {"study"},
        "speech_sample": {"split"},
        "embeddings": {"encoder", "speech_sample"},
        "acoustic_similarity": {"embeddings"},
        "token_similarity": {"embeddings"},
        "language_id": {"embeddings"},
        "text_sample": {"split"},
        "ngram_similarity": {"text_sample"},
        "sentence_embeddings": {"encoder", "text_sample"},
        "sentence_similarity": {"sentence_embeddings"},
        "typological_features": {"study"},
        "typological_similarity": {"typological_features"},
        "ranking": {f"{kind}_similarity" for kind in ("acoustic", "token", "ngram", "sentence", "typological")}
        | {"language_id"},
        "ranked_source": {"ranking", "split"},
        "corpus": {"study"},
        "base_model": {"study"},
        "split": {"corpus"},
        "auxiliary_model": {"base_model", "split", "ranked_source"},
        "auxiliary_model_2": {"auxiliary_model", "split"},
        "target_model": {"base_model", "auxiliary_model", "auxiliary_model_2", "split"},
        "transcripts": {"base_model", "auxiliary_model", "auxiliary_model_2", "target_model", "split"},
        "scores": {"transcripts", "split"},
        "evaluations": {"scores"},
        "results": {"evaluations"},
        "leaderboard": {"results"},
        "gains": {"leaderboard"},
        "wer_by_volume": {"results"},
        "wer_by_source": {"leaderboard"},
        "speaker_errors": {"evaluations"},
        "score_history": {"evaluations"},
        "comparisons": {"evaluations", *MARTS},
        "correlations": {"ranking", *MARTS},
        "report": {"comparisons", "correlations", "split", *MARTS},
    }


def test_heavy_libraries_are_imported_only_where_needed():
    def imported_by(module):
        code = f"import sys, {module}; print(*{{'torch', 'dagster', 'pandas'}} & set(sys.modules))"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert imported_by("xfer_assets.cli") == set()
    assert imported_by("xfer_assets.study.plan") == {"pandas"}
    assert imported_by("xfer_assets.definitions") == {"pandas", "dagster"}


def test_studies_share_an_instance_and_the_ui_offers_a_ranking_only_where_one_is_wanted(
    tmp_path, monkeypatch, home, dbt_cache
):
    from xfer_assets.definitions import defs

    (home / "cache").mkdir(parents=True)
    (home / "cache" / "dbt").symlink_to(dbt_cache)
    paths = [
        write_study(tmp_path, experiments=[GRID], name=name, **more).rename(tmp_path / f"{name}.yaml")
        for name, more in (("plain", {}), ("ranked", {"similarity": {}}))
    ]
    monkeypatch.setenv("XFER_STUDIES", os.pathsep.join(map(str, paths)))
    dg.Definitions.validate_loadable(definitions := defs())
    keys = {node.key.to_user_string() for node in definitions.resolve_asset_graph().asset_nodes}
    assert {"plain/report", "ranked/report", "ranked/ranking"} <= keys and "plain/encoder" not in keys
