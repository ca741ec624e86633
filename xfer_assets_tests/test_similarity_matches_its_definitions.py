import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import cosine_similarity

from xfer_assets.similarity.acoustic import Resampler, mean_cosines, posterior_profiles
from xfer_assets.similarity.language_id import posterior_of, preselect
from xfer_assets.similarity.sampling import cut_into_pieces, sample_sentences, spread_over_speakers
from xfer_assets.similarity.token_distribution import as_published, by_voice, scaled_sizes, token_similarities
from xfer_assets.similarity.transcripts import centroid_cosines, character_ngram_cosines, frechet_distances
from xfer_assets_tests.making import utterances

seeds = st.integers(0, 10**6)


def resamplers(embeddings, speakers):
    return {
        name: Resampler(pd.Series(np.arange(len(vectors)) % speakers, name=name).astype(str), 0)
        for name, vectors in embeddings.items()
    }


@given(seeds, st.booleans(), st.integers(1, 4))
def test_acoustic_similarity_is_the_double_sum_of_cosines(seed, centred, speakers):
    chance = np.random.default_rng(seed)
    embeddings = {name: chance.normal(1, 1, (size, 6)) for name, size in {"a": 7, "b": 3, "c": 12}.items()}
    centre = sum(vectors.mean(axis=0) for vectors in embeddings.values()) / 3 * centred
    expected = [
        [cosine_similarity(a - centre, b - centre).mean() for b in embeddings.values()] for a in embeddings.values()
    ]
    found = mean_cosines(embeddings, resamplers(embeddings, speakers), centred)
    np.testing.assert_allclose(found["score"], expected, atol=1e-6)
    np.testing.assert_allclose(np.nansum(found["chance_first"], axis=1), 1)


def test_intervals_cover_the_truth_when_speakers_differ():
    chance = np.random.default_rng(0)

    def language(direction, speakers=20, clips=10):
        voices = np.tile(chance.normal(0, 0.5, (speakers, 3)), (clips, 1))
        return np.array(direction) + voices + chance.normal(0, 0.1, voices.shape)

    truth = cosine_similarity(language([1, 0, 0], 3000, 1), language([1, 1, 0], 3000, 1)).mean()

    def coverage(speakers):
        samples = [{"a": language([1, 0, 0]), "b": language([1, 1, 0])} for _ in range(100)]
        found = [mean_cosines(sample, resamplers(sample, speakers), False) for sample in samples]
        return np.mean([each["low"][0, 1] <= truth <= each["high"][0, 1] for each in found])

    # With every clip taken for another speaker, the same data gives intervals that are far too narrow.
    assert coverage(20) >= 0.88 and coverage(200) < 0.65


def test_the_chance_of_being_first_is_shared_by_equals():
    chance = np.random.default_rng(0)
    near = chance.normal([1, 1], 0.3, (30, 2))
    embeddings = {"target": chance.normal([1, 0], 0.3, (30, 2)), "a": near, "b": near, "far": -near}
    first = mean_cosines(embeddings, resamplers(embeddings, 10), False)["chance_first"][0]
    assert first[1:] == pytest.approx([0.5, 0.5, 0], abs=0.08)


@given(seeds)
def test_frechet_distance_is_the_closed_form_for_gaussians(seed):
    chance = np.random.default_rng(seed)
    a, b = (chance.normal(size=(size, 5)) @ chance.normal(size=(5, 5)) + chance.normal(size=5) for size in (40, 25))
    first, second = np.cov(a.T), np.cov(b.T)
    expected = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(
        first + second - 2 * scipy.linalg.sqrtm(first @ second)
    )
    np.testing.assert_allclose(frechet_distances([a, b]), [[0, expected.real], [expected.real, 0]], atol=1e-5)


def test_frechet_distance_is_exact_with_fewer_sentences_than_dimensions():
    a = np.random.default_rng(0).normal(size=(5, 384))
    a -= a.mean(axis=0)
    distances = frechet_distances([a, 3 * a + 2, a[:1]])
    assert distances[0, 1] == pytest.approx(384 * 2**2 + (3 - 1) ** 2 * a.var(axis=0, ddof=1).sum())
    assert np.isnan(distances[0, 2])


def test_centroids_are_compared_by_cosine():
    assert centroid_cosines([np.array([[2, 0], [0, 2]]), np.array([[5, 0]])])[0, 1] == pytest.approx(0.5**0.5)


def test_character_ngrams_match_a_value_worked_out_on_paper():
    # Each has the shared "abc", of weight 1, and two n-grams of its own.
    own_weight = np.log(3 / 2) + 1
    assert character_ngram_cosines([["ABCD."], ["abce"]])[0, 1] == pytest.approx(1 / (1 + 2 * own_weight**2))


def test_sentences_lose_tags_and_extreme_lengths():
    usual = [f"ka ma na {n}" for n in range(200)]
    others = ["[cs] ka <noise> ma", "una [Jew people] talk", "ta [p] ta ta", "晴れだ", "la " * 50]
    assert set(sample_sentences(usual + others, 1000, 0)) == {*usual, "una [Jew people] talk", "ta ta ta", "晴れだ"}
    assert sample_sentences(usual[::-1], 5, 0) == sample_sentences(usual, 5, 0) != sample_sentences(usual, 5, 1)
    assert sample_sentences(["one", ""], 5, 0) == []


def test_a_sample_is_spread_over_speakers_and_new_data_displaces_little():
    corpus = utterances(1030).assign(speaker=["talker"] * 1000 + ["a", "b", "c"] * 10)
    sample = spread_over_speakers(cut_into_pieces(corpus), 40, 0)
    assert set(sample["speaker"].value_counts()) == {10}
    grown = pd.concat([utterances(5, first=2000).assign(speaker="talker"), corpus[::-1]])
    assert set(spread_over_speakers(cut_into_pieces(grown), 40, 0)["audio_id"]) <= {
        *sample["audio_id"],
        *grown["audio_id"][:5],
    }


def test_a_long_recording_becomes_equal_pieces():
    pieces = cut_into_pieces(utterances(3).assign(duration=[30, 36, 0.01]))
    assert pieces[["start", "duration"]].to_numpy().tolist() == [[0, 30], [0, 12], [12, 12], [24, 12]]


def test_preselection_takes_both_ends_and_speaks_iso_639_3():
    posteriors = np.log([[0.5, 0.2, 0.2, 0.09, 0.01], [0.5, 0.4, 0.0001, 0.0699, 0.03]])
    table = preselect(posteriors, ["sw", "jw", "iw", "haw", "en"], "swh", top=2, bottom=1)
    assert table[["code", "selected"]].to_numpy().tolist() == [
        ["swa", None],
        ["jav", "top"],
        ["heb", "top"],
        ["haw", None],
        ["eng", "bottom"],
    ]
    assert [posterior_of(code, table) for code in ("jav", "swh")] == pytest.approx([0.3, 0.5])
    assert np.isnan(posterior_of("kin", table))


def test_tokens_follow_the_order_of_sounds_and_normalising_removes_the_microphone():
    chance = np.random.default_rng(0)
    sounds = chance.normal(size=(48, 16))

    def language(words, microphone):
        said = [np.concatenate([words[i] for i in chance.integers(len(words), size=12)]) for _ in range(30)]
        return [
            ("voice", sounds[np.repeat(each, 3)] + microphone + chance.normal(0, 0.05, (3 * len(each), 16)))
            for each in said
        ]

    ours, theirs = (np.reshape([chance.permutation(48)], (12, 4)) for _ in range(2))
    target, candidates = language(ours, 0), [language(ours, 0), language(ours, 8 * sounds[0]), language(theirs, 0)]
    published, normalised = (
        token_similarities(prepare(target), map(prepare, candidates), 0) for prepare in (as_published, by_voice)
    )
    assert published[0] > 0.9 and published[0] > published[2] + 0.3 and published[1] < 0.5
    assert normalised[1] > 0.9 and normalised[1] > normalised[2] + 0.3


def test_token_sizes_are_the_published_ones_at_five_hours():
    assert [scaled_sizes(minutes * 3000) for minutes in (600, 300, 12)] == [(500, 10_000), (500, 10_000), (100, 400)]


def test_profiles_are_the_bhattacharyya_coefficient_of_mean_posteriors():
    posteriors = {"a": np.log([[0.9, 0.1], [0.1, 0.9]]), "b": np.log([[0.36, 0.64]])}
    score = posterior_profiles(posteriors, resamplers(posteriors, 2))["score"]
    np.testing.assert_allclose(score[0], [1, 1.4 * 0.5**0.5], rtol=1e-6)
