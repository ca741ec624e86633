import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xfer_assets.corpus.text import normalise, tidy


@pytest.mark.parametrize(
    ("written", "scored"),
    [
        ("Ng'ombe, ng’ombe; NGʼOMBE!", "ng'ombe ng'ombe ng'ombe"),
        ("Ngarrka-ngku ka wawirri panti‐rni.", "ngarrka-ngku ka wawirri panti-rni"),
        ("মই অসমীয়া কওঁ।", "মই অসমীয়া কওঁ"),
        ("हिन्दी में लिखो।", "हिन्दी में लिखो"),
        ("தமிழ் மொழி?", "தமிழ் மொழி"),
        ("Ẹ̀kọ́ ṣeé", "ẹ̀kọ́ ṣeé"),
        ("ሰላም፡ዓለም።", "ሰላም ዓለም"),
        ("今日は、晴れ。", "今日は 晴れ"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("ʻōlelo Hawaiʻi", "'ōlelo hawai'i"),
        ("n’ abavugizi", "n' abavugizi"),
        ("ǃXóõ ǂʼAmkoe", "ǃxóõ ǂ'amkoe"),
        ("ka:ni =ku", "ka:ni =ku"),
        ("İki Straße", "iki straße"),
        ("“Yes”—no... [Jew people] 3.5,so", "yes no jew people 3.5 so"),
        ("soft\u00adhyphen\u00a0here", "softhyphen here"),
        ("… - !", ""),
    ],
)
def test_words_keep_their_marks_and_lose_the_punctuation_between_them(written, scored):
    assert normalise(written) == unicodedata.normalize("NFC", scored)


def test_quotation_marks_are_not_taken_for_glottal_stops():
    assert normalise("He said ‘the road’s end.’ Then ‘go’") == "he said the road's end then go"


def test_two_glottal_stops_are_not_taken_for_quotation_marks():
    assert normalise("ʼan maʼ") == "'an ma'"


@given(st.text(st.characters(categories=["L", "M", "N", "P", "Zs"]), max_size=30))
def test_unicode_form_and_spacing_do_not_matter(text):
    assert normalise(f" {unicodedata.normalize('NFD', text)}\t") == normalise(text)
    assert tidy(tidy(text)) == tidy(text)
