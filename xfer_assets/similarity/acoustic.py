"""Cosine similarity between languages' utterance embeddings, with intervals from resampled speakers."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from xfer_assets.digests import digest
from xfer_assets.similarity.measures import unit_length

RESAMPLES = 1000
INTERVAL = (2.5, 97.5)


class Resampler:
    """Means of a language's vectors: the observed one, then one for each draw of its voices."""

    def __init__(self, voices: pd.Series, seed: int) -> None:
        # One voice cannot be resampled. Its utterances can, which says nothing about other voices.
        groups = pd.factorize(voices, sort=True)[0] if voices.nunique() > 1 else np.arange(len(voices))
        count = groups.max() + 1
        chance = np.random.default_rng([seed, int(digest([voices.name, list(voices)])[:8], 16)])
        draws = np.vstack([np.ones(count), chance.multinomial(count, np.full(count, 1 / count), RESAMPLES)])
        self._weights = (draws / (draws @ np.bincount(groups))[:, None]).astype(np.float32)
        self._members = sparse.csr_array((np.ones(len(groups), np.float32), (groups, np.arange(len(groups)))))

    def means(self, vectors: np.ndarray) -> np.ndarray:
        return self._weights @ (self._members @ vectors)


def with_intervals(scores: np.ndarray) -> dict[str, np.ndarray]:
    """From square matrices: the observed one, then one for each resample."""
    resampled, size = scores[1:], scores.shape[1]
    low, high = np.percentile(resampled, INTERVAL, axis=0)
    is_self = np.eye(size, dtype=bool)
    winners = np.where(is_self, -np.inf, resampled).argmax(axis=2)
    chance_first = (winners[..., None] == np.arange(size)).mean(axis=0)
    return {"score": scores[0], "low": low, "high": high, "chance_first": np.where(is_self, np.nan, chance_first)}


def mean_cosines(
    embeddings: Mapping[str, np.ndarray], resamplers: Mapping[str, Resampler], centred: bool
) -> dict[str, np.ndarray]:
    """The mean cosine over all pairs of utterances, which is the dot product of the mean unit vectors.

    Centring removes what all the languages share, each counting once however much speech it has.
    """
    centre = np.mean([vectors.mean(axis=0) for vectors in embeddings.values()], axis=0) if centred else 0
    means = np.stack([resamplers[name].means(unit_length(vectors - centre)) for name, vectors in embeddings.items()], 1)
    return with_intervals(means @ means.mT)


def posterior_profiles(
    log_posteriors: Mapping[str, np.ndarray], resamplers: Mapping[str, Resampler]
) -> dict[str, np.ndarray]:
    """The Bhattacharyya coefficient of two languages' mean posteriors: 1 if they are mistaken for the same ones."""
    roots = np.sqrt(np.stack([resamplers[name].means(np.exp(values)) for name, values in log_posteriors.items()], 1))
    return with_intervals(roots @ roots.mT)
