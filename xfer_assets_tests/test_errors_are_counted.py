import jiwer
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xfer_assets.stats.error_counts import cer, count_errors, wer


def test_counts_match_an_alignment_worked_out_on_paper():
    counts = count_errors(["Ba ka, ma ta."], ["ba ga ma ta na"]).iloc[0]
    assert counts[["words", "substitutions", "deletions", "insertions"]].tolist() == [4, 1, 0, 1]
    assert counts[["characters", "character_errors"]].tolist() == [11, 4]
    assert counts[["raw_words", "raw_word_errors"]].tolist() == [4, 4]


def test_a_rate_is_a_ratio_of_sums_and_is_not_clipped():
    assert wer(count_errors(["a", "b c d"], ["a a a a a a a a a", "b c d"])) == 200


def test_an_empty_hypothesis_deletes_everything():
    counts = count_errors(["ba ka"], [""])
    assert (wer(counts), cer(counts), counts["deletions"][0]) == (100, 100, 2)


words = st.sampled_from(["a", "ba", "kka", "ẹ"])


@given(st.lists(st.tuples(st.lists(words, min_size=1, max_size=6), st.lists(words, max_size=6)), min_size=1))
def test_rates_agree_with_jiwer(pairs):
    references, hypotheses = ([" ".join(side) for side in sides] for sides in zip(*pairs, strict=True))
    counts = count_errors(references, hypotheses)
    assert wer(counts) == pytest.approx(100 * jiwer.wer(references, hypotheses))
    assert cer(counts) == pytest.approx(100 * jiwer.cer(references, hypotheses))
