"""What deserves a look in a corpus, though it does not stop a study."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from xfer_assets.corpus.splits import overlap
from xfer_assets.corpus.text import normalise

CHECKS = {
    "no_duplicate_audio": "No sound is listed twice. (Repeats are dropped.)",
    "no_repeated_text": "No text is on many different clips.",
    "text_fits_duration": "No text is far too long or too short for its clip.",
    "one_unicode_form": "Accents are encoded in one way. (All text is brought to NFC.)",
    "no_speaker_leakage": "No test speaker is heard in training.",
    "no_sentence_leakage": "No test sentence is in training.",
    "test_characters_are_in_train": "Training has every character of the test set.",
}
MANY_CLIPS, EXAMPLES = 5, 20
# Times the corpus's median rate. A short clip is excused by a second and a word either way.
RATE_FACTOR, SPARE_SECONDS, SPARE_CHARACTERS = 3, 1, 10


def _misfits(utterances: pd.DataFrame, texts: pd.Series) -> pd.Series:
    length, duration = texts.str.len(), utterances["duration"]
    rate = (length / duration).median()
    too_long = length - SPARE_CHARACTERS > RATE_FACTOR * rate * duration
    return too_long | (length + SPARE_CHARACTERS < rate * (duration - SPARE_SECONDS) / RATE_FACTOR)


def find_offences(usable: pd.DataFrame, dropped: pd.DataFrame, placed: pd.DataFrame | None) -> dict[str, Any]:
    """For each check that fails, how many offend and some of them. `placed` has the splits."""
    texts, forms = usable["text"].map(normalise), usable["form"][usable["form"] != ""].value_counts()
    found: dict[str, Iterable[str]] = {
        "no_duplicate_audio": dropped["utterance_id"][dropped["reason"] == "duplicate_audio"],
        "no_repeated_text": usable["utterance_id"][texts.map(texts.value_counts()) >= MANY_CLIPS],
        "text_fits_duration": usable["utterance_id"][_misfits(usable, texts)],
        "one_unicode_form": usable["utterance_id"][usable["form"] == forms.index[-1]] if len(forms) > 1 else [],
    }
    if placed is not None:
        spelt = placed["utterance_id"].map(texts.set_axis(usable["utterance_id"]))
        in_test, in_train = (Counter("".join(spelt[placed["split"] == split])) for split in ("test", "train"))
        found |= {
            "no_speaker_leakage": overlap(placed, "speaker_key"),
            "no_sentence_leakage": overlap(placed, "sentence_key"),
            "test_characters_are_in_train": [
                f"{each} (U+{ord(each):04X})" for each, _ in in_test.most_common() if each not in in_train
            ],
        }
    offenders = {name: list(each) for name, each in found.items()}
    return {name: {"count": len(each), "such_as": each[:EXAMPLES]} for name, each in offenders.items() if each}


def describe_offences(offences: dict[str, Any]) -> list[str]:
    return [
        f"{name} fails for {found['count']}, such as {', '.join(found['such_as'][:3])}"
        for name, found in offences.items()
    ]
