import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xfer_assets import schemas
from xfer_assets.errors import XferError
from xfer_assets.similarity.kinds import EVIDENCE
from xfer_assets.similarity.measures import rows_of
from xfer_assets.similarity.ranking import rank

NAN = np.nan
RANKED_KINDS = [kind for kinds in EVIDENCE.values() for kind in kinds]


def table(kind, scores, support=100, **labels):
    """The target's scores with itself and then with a, b, c and so on."""
    columns = {"score": np.array([1, *scores]), "support": np.array(support)}
    return schemas.Similarities.validate(rows_of(kind, ["t"], ["t", *"abcd"[: len(scores)]], columns, **labels))


def ranked(*tables, by=tuple(EVIDENCE)):
    similarities = pd.concat(tables, ignore_index=True)
    return rank(similarities, sorted(set(similarities["language"]) - {"t"}), by)[0]


def test_each_kind_of_evidence_counts_the_same():
    ranking = ranked(
        table("character_ngrams", [0.9, 0.5, 0.1]),
        table("syntax_hamming", [0.5, 0.6, 0.7]),
        table("grammar_hamming", [0.6, NAN, 0.5]),
        table("acoustic_cosine", [0, 0, 1], encoder="e", layer=0),
    )
    assert ranking[["language", "score", "why"]].to_numpy().tolist() == [
        ["a", 0.75, "text 1/3; typology 3/3 1/2"],
        ["b", 0.375, "text 2/3; typology 2/3 -"],
        ["c", 0.375, "text 3/3; typology 1/3 2/2"],
    ]


def test_agreeing_on_three_features_does_not_beat_agreeing_on_ninety_of_a_hundred():
    assert list(ranked(table("syntax_hamming", [1, 0.9], [100, 3, 100]))["language"]) == ["b", "a"]


def test_a_distance_ranks_the_other_way():
    assert list(ranked(table("sentence_frechet_distance", [9, 2]), by=["sentence_frechet_distance"])["language"]) == [
        "b",
        "a",
    ]


def test_a_kind_means_its_last_layer_and_a_layer_can_be_named():
    layers = [table("acoustic_cosine", scores, encoder="e", layer=n) for n, scores in enumerate([[1, 0], [0, 1]])]
    assert ranked(*layers, by=["acoustic_cosine"])["language"][0] == "b"
    assert ranked(*layers, by=["acoustic_cosine:e:0"])["language"][0] == "a"
    with pytest.raises(XferError, match="not measured"):
        ranked(*layers, by=["acoustic_cosine:e:7"])


scores = st.lists(st.sampled_from([NAN, 0.1, 0.5, 0.9]), min_size=4, max_size=4)


@given(st.fixed_dictionaries(dict.fromkeys(RANKED_KINDS, scores)), st.sampled_from(RANKED_KINDS), st.integers(0, 3))
def test_losing_a_measure_never_helps(measures, kind, index):
    def place():
        ranking = ranked(*(table(*measure) for measure in measures.items()))
        return list(ranking["language"]).index("abcd"[index])

    before = place()
    measures[kind][index] = NAN
    assert place() >= before


def test_a_tie_goes_to_the_wider_margin():
    ranking = ranked(table("language_id_profile", [0.92, 0.9]), table("character_ngrams", [0.3, 0.8]))
    assert (list(ranking["language"]), list(ranking["score"])) == (["b", "a"], [0.5, 0.5])
