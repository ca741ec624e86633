import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from xfer_assets.corpus import splits
from xfer_assets.corpus.ledger import extend_ledger
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Filters
from xfer_assets.study.settings import Split
from xfer_assets_tests.making import utterances


def split(corpus, ledger=None, **settings):
    """The utterances in use, those withheld, and the ledger."""
    unreadable = corpus[:0].assign(reason="")
    corpus, _ = splits.eligible(
        corpus.assign(level_db=0, clipped=0, snr_db=9, overlap=0), unreadable, Filters(), Split(**settings)
    )
    ledger = extend_ledger(ledger, corpus, Split(**settings))
    return *splits.apply_ledger(ledger, corpus, Split(**settings)), ledger


def sizes(kept):
    return kept["split"].value_counts().to_dict()


def places(kept, key="audio_id"):
    return dict(zip(kept[key], kept["split"], strict=True))


def shared(kept, column):
    return set(kept.loc[kept["split"] == "train", column]) & set(kept.loc[kept["split"] == "test", column])


def test_the_default_is_85_5_10_by_speaker():
    kept, dropped, _ = split(utterances(400, speakers=20))
    assert sizes(kept) == {"train": 340, "validation": 20, "test": 40}
    assert (kept.groupby("speaker")["split"].nunique() == 1).all()
    assert dropped.empty
    assert "Training has none of its speakers (2)" in splits.describe(kept)


def test_of_three_speakers_one_is_tested_and_validation_stays_small():
    kept, _, _ = split(utterances(300, speakers=3))
    assert sizes(kept) == {"train": 185, "validation": 15, "test": 100}
    assert not shared(kept, "speaker")


@pytest.mark.parametrize(("speakers", "note"), [(1, "20 of them are by speakers heard"), (0, "Not every speaker is")])
def test_too_few_speakers_are_split_by_utterance_and_it_is_said(speakers, note):
    kept, _, _ = split(utterances(200, speakers=speakers))
    assert sizes(kept) == {"train": 170, "validation": 10, "test": 20}
    assert splits.describe(kept).startswith("Split by utterance") and note in splits.describe(kept)


def test_one_speaker_in_many_recordings_is_split_by_recording():
    kept, _, _ = split(utterances(200, speakers=1).assign(recording_id=[f"r{n // 10}" for n in range(200)]))
    assert (kept.groupby("recording_id")["split"].nunique() == 1).all()
    assert splits.describe(kept).startswith("Split by recording")


def test_demanding_speakers_of_a_one_speaker_corpus_is_an_error():
    with pytest.raises(XferError, match="at least two speakers"):
        split(utterances(50, speakers=1), by="speaker")


def test_when_everyone_reads_the_same_prompts_the_prompts_are_shared_out():
    corpus = utterances(20 * 60, speakers=20, sentences=60)
    kept, dropped, _ = split(corpus)
    assert not shared(kept, "speaker") and not shared(kept, "text")
    assert sizes(kept) == {"train": 340, "validation": 20, "test": 40}
    assert len(kept) + len(dropped) == len(corpus) and set(dropped["reason"]) == {"sentence_in_another_split"}

    kept, dropped, _ = split(corpus, shared_sentences=True)
    assert dropped.empty and "120 have a sentence that is also in training" in splits.describe(kept)


def test_case_and_punctuation_do_not_hide_a_repeated_sentence():
    once = utterances(100, speakers=1)
    again = utterances(100, speakers=1, first=100).assign(text=(once["text"].str.upper() + "!").to_numpy())
    kept, dropped, _ = split(pd.concat([once, again], ignore_index=True))
    assert dropped.empty
    assert (kept.groupby(kept["text"].str.lower().str.rstrip("!"))["split"].nunique() == 1).all()


def test_split_by_duration():
    durations = {"train": "1h", "validation": "15min", "test": "15min"}
    kept, dropped, _ = split(utterances(1800, speakers=18), **durations)
    assert kept.groupby("split")["duration"].sum().to_dict() == {"train": 3600, "validation": 900, "test": 900}
    assert set(dropped["reason"]) == {"beyond_split_duration"} and not shared(kept, "speaker")
    with pytest.raises(XferError, match=r"asks for 1\.5 h, and 1\.33 h are available"):
        split(utterances(800), **durations)


@pytest.mark.parametrize("middle", ["validation", "train"])
def test_the_corpus_own_test_set_is_used_whole(middle):
    corpus = utterances(100).assign(corpus_split=["train"] * 70 + [middle] * 5 + ["test"] * 25)
    corpus.loc[0, "text"] = corpus.loc[99, "text"]
    kept, dropped, ledger = split(corpus, by="corpus")
    assert set(kept.loc[kept["split"] == "test", "audio_id"]) == set(corpus["audio_id"][75:])
    assert sizes(kept)["validation"] in (4, 5) and list(dropped["utterance_id"]) == ["0.wav"]
    assert "25 of them are by speakers heard in training" in splits.describe(kept)
    assert split(corpus, ledger, by="corpus")[2].equals(ledger)


def test_more_hours_than_exist_is_an_error_whose_figure_can_be_asked_for():
    kept, _, _ = split(utterances(400, speakers=20))
    with pytest.raises(XferError, match=r"1 h of training speech are asked for, and 0\.56 h are available"):
        splits.volume(kept, 1)
    assert len(splits.volume(kept, 0.56)) == 336


def test_renamed_and_re_encoded_clips_keep_their_places():
    corpus = utterances(100, speakers=1)
    kept, _, ledger = split(corpus)
    renamed = corpus.assign(utterance_id=corpus["utterance_id"].to_numpy()[::-1])
    assert places(split(renamed, ledger)[0]) == places(kept)
    re_encoded = corpus.assign(audio_id=corpus["audio_id"] + "flac")
    assert list(split(re_encoded, ledger)[0]["utterance_id"]) == list(kept["utterance_id"])


def test_a_corrected_speaker_label_cannot_put_a_speaker_on_both_sides():
    corpus = utterances(200)
    kept, _, ledger = split(corpus)
    tested, trained = (kept.loc[kept["split"] == name, "speaker"].iloc[0] for name in ("test", "train"))
    kept, dropped, _ = split(corpus.replace({"speaker": {trained: tested}}), ledger)
    assert not shared(kept, "speaker") and set(dropped["reason"]) == {"speaker_in_another_split"}


@st.composite
def corpora(draw):
    chance, speakers = draw(st.randoms(use_true_random=True)), draw(st.sampled_from([1, 2, 4, 12, 60]))
    sentences = draw(st.sampled_from([150, 10**6]))
    return utterances(240).assign(
        speaker=[f"s{chance.randrange(speakers)}" for _ in range(240)],
        text=[f"sentence {chance.randrange(sentences)}" for _ in range(240)],
        duration=[chance.uniform(1, 12) for _ in range(240)],
    )


@given(corpora(), st.integers(0, 99))
def test_nothing_moves_or_leaks_as_data_comes_and_goes(corpus, seed):
    before, _, ledger = split(corpus[:120], seed=seed)
    assert split(corpus[:120][::-1], seed=seed)[2].equals(ledger)

    grown, _, ledger = split(corpus.sample(frac=1, random_state=seed), ledger, seed=seed)
    assert places(before).items() <= places(grown).items()
    assert split(corpus, ledger, seed=seed)[2].equals(ledger)
    assert not shared(grown, "text")
    assert grown["test_unit"][0] != "speaker" or not shared(grown, "speaker")
    small, large = (list(splits.volume(before, hours)["audio_id"]) for hours in (0.01, 0.04))
    assert large[: len(small)] == small
    assert list(splits.volume(grown, 0.04)["audio_id"]) == large

    remaining = corpus.sample(frac=0.8, random_state=seed)
    assume(grown.loc[grown["audio_id"].isin(remaining["audio_id"]), "split"].nunique() == 3)
    shrunk, _, ledger = split(remaining, ledger, seed=seed)
    assert places(shrunk).items() <= places(ledger).items() and not shared(shrunk, "text")
    assert places(split(corpus, ledger, seed=seed)[0]) == places(grown)
