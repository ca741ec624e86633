"""Similarity between languages' sentences."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from xfer_assets.corpus.text import normalise
from xfer_assets.similarity.measures import unit_length


def character_ngram_cosines(languages: Sequence[Sequence[str]]) -> np.ndarray:
    """TF-IDF of character 3- to 5-grams, with each language as one document."""
    documents = [" ".join(map(normalise, sentences)) for sentences in languages]
    weights = TfidfVectorizer(analyzer="char", ngram_range=(3, 5), lowercase=False).fit_transform(documents)
    return (weights @ weights.T).toarray()


def centroid_cosines(embeddings: Sequence[np.ndarray]) -> np.ndarray:
    centroids = unit_length(np.array([vectors.mean(axis=0, dtype=float) for vectors in embeddings]))
    return centroids @ centroids.T


def frechet_distances(embeddings: Sequence[np.ndarray]) -> np.ndarray:
    """Between Gaussians fitted to each language; squared, as is usual. One sentence has no covariance: NaN.

    With covariances AᵀA and BᵀB, the trace of their product's root is the sum of the singular values of
    ABᵀ. That needs no matrix root, which is unstable with fewer sentences than dimensions.
    """
    means = [vectors.mean(axis=0, dtype=float) for vectors in embeddings]
    factors = {
        index: np.asarray(np.linalg.qr((vectors - means[index]) / np.sqrt(len(vectors) - 1), mode="r"))
        for index, vectors in enumerate(embeddings)
        if len(vectors) > 1
    }
    distances = np.full((len(embeddings), len(embeddings)), np.nan)
    for left, a in factors.items():
        for right, b in factors.items():
            if left <= right:
                spread = np.square(a).sum() + np.square(b).sum() - 2 * np.linalg.svdvals(a @ b.T).sum()
                distance = max(np.square(means[left] - means[right]).sum() + spread, 0)
                distances[left, right] = distances[right, left] = distance
    return distances
