"""Train, validation and test as the ledger has them, and the nested volumes of train."""

import math

import pandas as pd

from xfer_assets.corpus.ingest import apply_filters, hours_in, require_mostly_usable, separate
from xfer_assets.errors import XferError
from xfer_assets.study.fields import Hours
from xfer_assets.study.reading import Filters
from xfer_assets.study.settings import SPLITS, Split

# Sums of durations are inexact, and one sample is the least that can matter.
SLACK_SECONDS = 1e-5


def _hours_at_most(hours: float) -> str:
    """Rounded down, so that asking for the figure shown succeeds."""
    decimals = 2 if hours >= 0.1 else 4
    return f"{math.floor(hours * 10**decimals + 1e-9) / 10**decimals:g}"


def eligible(
    utterances: pd.DataFrame, unreadable: pd.DataFrame, filters: Filters, settings: Split
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The utterances that may enter the ledger, and all that are dropped."""
    kept, filtered = apply_filters(utterances, filters)
    dropped = pd.concat([unreadable, filtered], ignore_index=True)
    require_mostly_usable(len(kept), dropped, filters)
    if settings.by == "corpus" and kept["corpus_split"].any():
        kept, unlabelled = separate(kept, kept["corpus_split"].map(lambda label: "" if label else "in_no_split"))
        dropped = pd.concat([dropped, unlabelled])
    asked = sum(settings.sizes.values())
    if settings.is_by_duration and asked > kept["duration"].sum() + SLACK_SECONDS:
        raise XferError(f"`split` asks for {asked / 3600:g} h, and {_hours_at_most(hours_in(kept))} h are available.")
    return kept, dropped


def _leaks(placed: pd.DataFrame, settings: Split) -> pd.Series:
    """Why each utterance would let one split into another, if it would."""
    reasons, unit = pd.Series("", index=placed.index), placed["test_unit"].iloc[0]
    if unit in ("speaker", "recording"):
        # Only a corrected label can bring this about.
        keys, is_test = placed[f"{unit}_key"], placed["split"] == "test"
        reasons[~is_test & keys.isin(set(keys[is_test]) - {""})] = f"{unit}_in_another_split"
    if not settings.shared_sentences:
        # The first to use a sentence keeps it, so that new data changes no volume. A published test set stays whole.
        rest = placed[reasons == ""]
        if unit == "corpus":
            rest = rest.sort_values("split", key=lambda splits: splits.map(SPLITS[::-1].index), kind="stable")
        owners = rest.groupby("sentence_key")["split"].transform("first")
        reasons.loc[rest.index[rest["split"] != owners]] = "sentence_in_another_split"
    return reasons


def _seconds_before(utterances: pd.DataFrame) -> pd.Series:
    return utterances.groupby("split")["duration"].cumsum() - utterances["duration"] + SLACK_SECONDS


def apply_ledger(ledger: pd.DataFrame, utterances: pd.DataFrame, settings: Split) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The utterances in use, in ledger order, and those withheld."""
    placed = ledger.drop(columns="utterance_id").merge(utterances, on="audio_id")
    kept, dropped = separate(placed, _leaks(placed, settings))
    if settings.is_by_duration:
        is_surplus = _seconds_before(kept) >= kept["split"].map(settings.sizes)
        kept, surplus = separate(kept, is_surplus.map({True: "beyond_split_duration", False: ""}))
        dropped = pd.concat([dropped, surplus])
    for split in SPLITS:
        if split not in set(kept["split"]):
            raise XferError(
                f"No utterance is left for {split}, of {len(placed)} with {placed['sentence_key'].nunique()} "
                "different sentences. Add data, or change `split` (another `seed` starts a new ledger)."
            )
    return kept, dropped


def volume(utterances: pd.DataFrame, hours: Hours) -> pd.DataFrame:
    """The first training utterances that reach these hours. A smaller volume lies within a larger."""
    train = utterances[utterances["split"] == "train"]
    if hours == "all":
        return train
    if hours * 3600 > train["duration"].sum() + SLACK_SECONDS:
        raise XferError(
            f"{hours:g} h of training speech are asked for, and {_hours_at_most(hours_in(train))} h are "
            "available after filtering and splitting. Ask for that much at most, or for `all`."
        )
    return train[_seconds_before(train) < max(hours * 3600, 2 * SLACK_SECONDS)]


def overlap(utterances: pd.DataFrame, key: str) -> list[str]:
    """The speakers or sentences that are in both train and test, by the ids of their test utterances."""
    train, test = (utterances[utterances["split"] == split] for split in ("train", "test"))
    return list(test.loc[test[key].isin(set(train[key]) - {""}), "utterance_id"])


def describe(utterances: pd.DataFrame) -> str:
    """What a score on this test set does and does not cover."""
    unit, test = utterances["test_unit"].iloc[0], utterances[utterances["split"] == "test"]
    speakers = len(set(test["speaker"]) - {""})
    how = "The corpus's own split" if unit == "corpus" else f"Split by {unit}"
    sentences = [f"{how}; the test set has {len(test)} utterances ({hours_in(test) * 60:.1f} min)."]
    if heard := overlap(utterances, "speaker_key"):
        sentences.append(f"{len(heard)} of them are by speakers heard in training, so new voices may fare worse.")
    elif (utterances["speaker"] == "").any():
        sentences.append("Not every speaker is named, so test speakers may have been heard in training.")
    else:
        sentences.append(f"Training has none of its speakers ({speakers}).")
    if repeated := overlap(utterances, "sentence_key"):
        sentences.append(f"{len(repeated)} have a sentence that is also in training.")
    return " ".join(sentences)
