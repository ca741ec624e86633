"""Acoustic token distribution similarity (San et al. 2024, arXiv 2402.02302)."""

import io
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from sklearn.cluster import KMeans

from xfer_assets.similarity.measures import unit_length

# The published sizes, which were for 5 hours of speech at 50 frames a second.
PUBLISHED_FRAMES, PUBLISHED_UNITS, PUBLISHED_VOCABULARY = 5 * 3600 * 50, 500, 10_000
MIN_UNITS = 8
FRAMES_PER_UNIT = 200
# Units are written as Han characters: one script, with no case and no spaces among them.
FIRST_UNIT = 0x4E00

Frames = list[np.ndarray]
"""One language's frames, clip by clip."""


def as_published(clips: Sequence[tuple[str, np.ndarray]]) -> Frames:
    return [frames for _, frames in clips]


def by_voice(clips: Sequence[tuple[str, np.ndarray]]) -> Frames:
    """Each voice's frames at zero mean and unit variance, which removes most of the speaker and the microphone."""
    voices = defaultdict(list)
    for voice, frames in clips:
        voices[voice].append(frames)
    normalised = []
    for own in voices.values():
        pooled = np.concatenate(own)
        mean, spread = pooled.mean(axis=0), pooled.std(axis=0) + 1e-5
        normalised += [(frames - mean) / spread for frames in own]
    return normalised


def scaled_sizes(frames: int) -> tuple[int, int]:
    """Units shrink with the square root of the data, and the vocabulary in proportion to it."""
    share = min(frames / PUBLISHED_FRAMES, 1)
    units = min(max(round(PUBLISHED_UNITS * math.sqrt(share)), MIN_UNITS), frames)
    return units, max(round(PUBLISHED_VOCABULARY * share), 2 * units)


def _spell(units: np.ndarray) -> str:
    return "".join(chr(FIRST_UNIT + unit) for unit in units[np.diff(units, prepend=-1) != 0])


def _learn_subwords(spellings: Sequence[str], size: int) -> SentencePieceProcessor:
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(spellings),
        model_writer=model,
        model_type="unigram",
        vocab_size=size + 1,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        bos_id=-1,
        eos_id=-1,
        max_sentence_length=2**15,
        # More threads would sum in another order on each run.
        num_threads=1,
        minloglevel=2,
    )
    return SentencePieceProcessor(model_proto=model.getvalue())


def token_similarities(target: Frames, languages: Iterable[Frames], seed: int) -> np.ndarray:
    """The cosine between each language's counts of the target's subwords and the target's own."""
    total = sum(map(len, target))
    units, vocabulary = scaled_sizes(total)
    chance, share = np.random.default_rng(seed), units * FRAMES_PER_UNIT / total
    fitted_on = np.concatenate([frames[chance.random(len(frames)) < share] for frames in target])
    clusters = KMeans(units, n_init=1, max_iter=50, random_state=seed).fit(fitted_on)

    def spellings(language: Frames) -> list[str]:
        return [_spell(clusters.predict(frames)) for frames in language]

    subwords = _learn_subwords(target_spellings := spellings(target), vocabulary)

    def counts(texts: list[str]) -> np.ndarray:
        tokens = np.concatenate(subwords.encode(texts))
        return unit_length(np.bincount(tokens, minlength=subwords.get_piece_size()).astype(float))

    return np.array([counts(spellings(language)) for language in languages]) @ counts(target_spellings)
