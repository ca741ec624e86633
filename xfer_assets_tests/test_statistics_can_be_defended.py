import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import ttost_paired

from xfer_assets.errors import XferError
from xfer_assets.report.answer import scope
from xfer_assets.similarity.relatedness import group_of
from xfer_assets.stats.comparison import System, compare, judge
from xfer_assets.stats.correlation import advice, correlate, oriented, spearman
from xfer_assets.stats.design import Arm, compare_arms
from xfer_assets.stats.paired import holm, paired_tests
from xfer_assets.study.settings import Study

simulate = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "verdict_simulation.py")["simulate"]


def system(errors, seed=0, words=10, speakers=None):
    ids = [f"u{index:03}" for index in range(len(errors))]
    counts = pd.DataFrame({"utterance_id": ids, "word_errors": errors, "words": words, "speaker": speakers or ""})
    return System.of(counts.sample(frac=1, random_state=len(errors) + int(sum(errors))), seed)


def verdict(first, second):
    return judge(pd.DataFrame([compare(first, second, 5)])).iloc[0]


def test_the_signed_rank_tests_match_a_case_worked_on_paper():
    # Without the zero the ranks are 1.5, 1.5, 3, 4: 1.5 up and 8.5 down. 3 of 16 sign patterns have 1.5 or less up.
    found = paired_tests(np.array([0, 1, -1, -2, -3.0]), 5)
    assert found == (5, -1, pytest.approx(-0.7), pytest.approx(6 / 16), pytest.approx(1 / 32), "practically equivalent")


def test_they_match_scipy_on_a_large_sample_with_zeros_and_ties():
    differences = np.random.default_rng(0).integers(-3, 5, 500) * 5.0
    found = paired_tests(differences, 5)
    assert found.p_wilcoxon == pytest.approx(stats.wilcoxon(differences).pvalue)
    assert found.p_tost == pytest.approx(stats.wilcoxon(differences - 5, alternative="less").pvalue)


def test_floating_point_noise_breaks_no_tie_and_makes_no_difference():
    exact = np.array([10, -10, 10, 0, 5, -5] * 5, dtype=float)
    noisy = 100 * np.array([0.3 - 0.2, 0.1 - 0.2, 0.8 - 0.7, 0.1 + 0.2 - 0.3, 0.35 - 0.3, 0.5 - 0.55] * 5)
    assert not np.array_equal(exact, noisy) and paired_tests(noisy, 5) == paired_tests(exact, 5)
    assert paired_tests(np.zeros(30), 5)[1:4] == (0, 0, 1)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_matches_statsmodels(p_values):
    assert holm(np.array(p_values)) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_with_equal_speakers_and_one_seed_it_is_the_paired_t_test_on_speakers():
    first, second = np.random.default_rng(1).integers(0, 10, (2, 8, 5))
    found = verdict(
        *(system(list(errors.ravel()), speakers=[f"s{n // 5}" for n in range(40)]) for errors in (first, second))
    )
    expected = stats.ttest_rel(10 * second.mean(axis=1), 10 * first.mean(axis=1))
    assert (found["low"], found["high"], found["p_difference"]) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )
    wide = compare(system(list(first.ravel())), system(list(second.ravel())), 20)
    assert wide["p_equivalence"] == pytest.approx(ttost_paired(10 * first.ravel(), 10 * second.ravel(), -20, 20)[0])
    assert "new speakers like these 8" in scope(found) and "another seed could change it" in scope(found)
    assert "not new voices" in scope(wide)


def test_when_only_seeds_vary_it_is_the_t_test_on_seeds():
    ours = System.mean_of([system([errors] * 20, seed) for seed, errors in enumerate([1, 2, 4])])
    theirs = System.mean_of([system([5] * 20, seed) for seed in range(3)])
    assert verdict(ours, theirs)["p_difference"] == pytest.approx(stats.ttest_1samp([40, 30, 10], 0).pvalue)


def test_failing_to_show_equivalence_is_not_a_difference():
    noisy = verdict(system([0, 9] * 6), system([9, 0] * 6))
    assert (noisy["verdict"], noisy["paper_label"]) == ("inconclusive", "practically meaningful")
    assert verdict(system([3, 4] * 10), system([3, 4] * 10))["verdict"] == "equivalent"
    assert verdict(system([5, 6, 7] * 10), system([3, 4] * 15))["verdict"] == "worse"
    assert verdict(system([0] * 3), system([9] * 3))["verdict"] == "inconclusive"


def test_unequal_test_sets_are_refused():
    with pytest.raises(XferError, match="only one has u002"):
        compare(system([1, 2, 3]), system([1, 2]), 5)
    with pytest.raises(XferError, match="different references"):
        compare(system([1, 2]), system([1, 2], words=[10, 11]), 5)


def test_groups_average_their_models_and_may_span_experiments():
    errors = {
        ("a", None, None): 6,
        ("a", "luo", "related"): 1,
        ("a", "mas", "related"): 3,
        ("a", "kik", "unrelated"): 5,
    }
    errors |= {("b", None, None): 6, ("b", "luo+mas", "related"): 4}
    arms = {
        Arm(name, "kln", source, group, bool(source), 1): system([count] * 12)
        for (name, source, group), count in errors.items()
    }
    leaderboard = pd.DataFrame(list(arms)).assign(place=[4, 2, 1, 3, 2, 1])
    table = compare_arms(arms, leaderboard, {"b": "a"}, 5)
    groups = table[table["source"].isna()]
    assert groups["median_difference"].tolist() == [-40, -30, -20, -10] == (-groups["gain"]).tolist()
    assert table.loc[table["headline"], "source"].tolist() == ["mas", "luo+mas"]
    assert sorted((table["p_difference_holm"] / table["p_difference"]).round()) == [2] * 4 + [4] * 4


def test_without_a_true_gain_the_verdict_is_seldom_wrong_and_the_wilcoxon_often():
    found = simulate(400, gain=0, speakers=12, seeds=3)
    assert found["better or worse"] <= 6 and min(found["gain covered"], found["WER covered"]) >= 92
    assert found["Wilcoxon p < .05"] > 15


def test_a_true_gain_of_ten_points_is_found():
    assert simulate(200, gain=10, speakers=12, seeds=3)["better"] >= 80


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 9)), min_size=3, max_size=5))
def test_spearman_matches_scipy_with_ties(pairs):
    left, right = np.array(pairs, dtype=float).T
    rho, p = spearman(left, right)
    if len(set(left)) == 1 or len(set(right)) == 1:
        assert np.isnan(rho)
    else:
        size = lambda order: abs(stats.pearsonr(stats.rankdata(order), stats.rankdata(right)).statistic)  # noqa: E731
        exact = stats.permutation_test([left], size, permutation_type="pairings", alternative="greater")
        assert rho == pytest.approx(stats.spearmanr(left, right).statistic)
        assert p == pytest.approx(np.mean(exact.null_distribution >= exact.statistic - 1e-9))


def test_the_warlpiri_papers_best_correlation_is_not_significant():
    assert spearman(np.arange(8.0), -np.array([3, 2, 1, 0, 6, 7, 5, 4.0])) == pytest.approx((-0.548, 0.171), abs=1e-3)
    assert spearman(np.arange(8.0), -np.array([3, 2, 1, 0, 6, 7, 4, 5.0])[[2, 1, 0, 3, 4, 5, 6, 7]]) == pytest.approx(
        (-0.667, 0.083), abs=1e-3
    )


def test_distances_are_turned_round_and_advice_is_costed():
    scores = {"character_ngrams": [0.9, 0.5, 0.1], "sentence_frechet_distance": [1, 2, 3], "geographic": [0, 1, 1]}
    similarities = pd.DataFrame(
        {"language": language, "kind": kind, "measure": kind, "score": float(score)}
        for kind, values in scores.items()
        for language, score in zip("abc", values, strict=True)
    )
    # Each source gave all that it has, and the chain has no similarity.
    leaderboard = pd.DataFrame(
        {"source": ["a", "b", "c", "a+b"], "wer": [30.0, 40, 60, 1], "source_hours": [1, 2, 3, 1.5]}
    )
    leaderboard = leaderboard.assign(experiment="e", target="t", target_hours=1, cer=-leaderboard["wer"])
    rho = correlate(leaderboard, oriented(similarities)).set_index(["measure", "metric"])["rho"]
    assert (
        rho["character_ngrams", "wer"],
        rho["sentence_frechet_distance", "wer"],
        rho["character_ngrams", "cer"],
    ) == (-1, -1, 1)
    lost = advice(leaderboard, oriented(similarities))
    assert lost[["first_choice", "wer_lost"]].to_numpy().tolist() == [["a", 0], ["b c", 20], ["a", 0]]


def test_without_a_group_relatedness_comes_from_the_family_tree():
    languages = {"kln": {}, "luo": {}, "som": {}, "mas": {"group": "unrelated"}, "qqq": {}}
    study = Study(name="s", target="kln", languages=languages)
    assert [group_of(study, source, "kln") for source in languages][1:] == ["related", "unrelated", "unrelated", None]
