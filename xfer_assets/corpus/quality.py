"""Measures of a clip's sound, and the filters on them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xfer_assets.corpus.media import SAMPLE_RATE
from xfer_assets.corpus.text import has_words
from xfer_assets.digests import bytes_digest
from xfer_assets.study.reading import Filters

FULL_SCALE = 2**15
FRAME = SAMPLE_RATE // 50
# Resampling makes the flat top of a clipped wave ripple.
CLIPPED_FROM = int(0.99 * FULL_SCALE)


class Measures(NamedTuple):
    duration: float
    sound_id: str
    level_db: float
    clipped: float
    snr_db: float


def measure(samples: np.ndarray) -> Measures:
    """Of 16-bit samples. The loudest tenth of the frames stands for the speech, and the quietest for the noise."""
    size = min(FRAME, len(samples))
    frames = samples[: len(samples) // size * size].reshape(-1, size).astype(np.float32)
    # A constant offset is not sound. The floor is that of rounding to 16 bits.
    power = np.sort(np.einsum("ij,ij->i", frames, frames) / size - frames.mean(axis=1) ** 2).clip(1 / 12)
    noise, speech, loudest = 10 * np.log10(power[[len(power) // 10, -1 - len(power) // 10, -1]] / FULL_SCALE**2)
    clipped = (np.count_nonzero(samples >= CLIPPED_FROM) + np.count_nonzero(samples <= -CLIPPED_FROM)) / len(samples)
    sound_id = bytes_digest(samples.tobytes())
    return Measures(len(samples) / SAMPLE_RATE, sound_id, float(loudest), float(clipped), float(speech - noise))


def faults(utterances: pd.DataFrame, filters: Filters) -> pd.Series:
    """Why each utterance is filtered out, if it is."""
    tests = {
        "empty_text": ~utterances["text"].map(has_words).astype(bool),
        "too_long": utterances["duration"] > filters.max_seconds,
        "too_short": utterances["duration"] < filters.min_seconds,
        "silent": utterances["level_db"] < filters.min_level_db,
        "clipped": utterances["clipped"] > filters.max_clipped,
        "noisy": utterances["snr_db"] < filters.min_snr_db,
        "overlapping_speakers": utterances["overlap"] > filters.max_overlap,
    }
    return pd.Series(np.select(list(tests.values()), list(tests), ""), index=utterances.index, dtype=object)
