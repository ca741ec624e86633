"""The speech and the sentences that similarity is computed on."""

import math

import numpy as np
import pandas as pd
import regex

from xfer_assets.corpus.holdout import seeded_order
from xfer_assets.corpus.text import normalise, tidy
from xfer_assets.study.reading import WHISPER_SECONDS

# Shorter than this, a clip gives an encoder no frame.
MIN_SECONDS = 0.1
PIECE_SECONDS = 15
MIN_TOKENS = 3
LENGTH_PERCENTILE = 99
# Brackets around several words hold speech, as in "[the people]"; around one they hold a tag, as in "[cs]".
_TAG = regex.compile(r"<[^<>]*+>|\[[^\s\[\]]*+\]")
# These scripts put no spaces between words, so each of their letters counts as a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = regex.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")


def voices(utterances: pd.DataFrame) -> pd.Series:
    """Who is speaking, as far as is known: the speaker or else the recording."""
    return utterances["speaker"].mask(utterances["speaker"] == "", utterances["recording_id"])


def cut_into_pieces(utterances: pd.DataFrame) -> pd.DataFrame:
    """With a `start` column. A recording that is too long for an encoder becomes equal pieces."""
    utterances = utterances[utterances["duration"] >= MIN_SECONDS].reset_index(drop=True)
    counts = [1 if whole <= WHISPER_SECONDS else math.ceil(whole / PIECE_SECONDS) for whole in utterances["duration"]]
    pieces = utterances.assign(duration=utterances["duration"] / counts, is_piece=np.greater(counts, 1))
    pieces = pieces.loc[pieces.index.repeat(counts)]
    return pieces.assign(start=pieces.groupby(level=0).cumcount() * pieces["duration"]).reset_index(drop=True)


def spread_over_speakers(pieces: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """One piece from each voice in turn. A piece's luck is its own, so new data displaces as few as it can."""
    names = pd.Index(pieces["audio_id"] + "@" + pieces["start"].astype(str))
    shuffled = pieces.iloc[seeded_order(names, seed).argsort()]
    turns = shuffled.groupby(voices(shuffled)).cumcount()
    return shuffled.loc[turns.sort_values(kind="stable").index[:count]].reset_index(drop=True)


def sample_sentences(texts: list[str], count: int, seed: int) -> list[str]:
    """Distinct sentences without tags, less the very short and the longest hundredth."""
    sentences = pd.Index(sorted({tidy(_TAG.sub(" ", text)) for text in texts}), dtype=object)
    lengths = np.array([len(_TOKEN.findall(normalise(sentence))) for sentence in sentences])
    if not (lengths >= MIN_TOKENS).any():
        return []
    longest = max(np.percentile(lengths, LENGTH_PERCENTILE, method="higher"), MIN_TOKENS)
    kept = sentences[(lengths >= MIN_TOKENS) & (lengths <= longest)]
    return list(kept[seeded_order(kept, seed).argsort()][:count])
