"""Comparing two systems on one test set, and the verdict."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xfer_assets.errors import XferError
from xfer_assets.stats.paired import ALPHA, holm, paired_tests
from xfer_assets.stats.uncertainty import (
    Spread,
    half_width,
    over_clusters,
    over_seeds,
    smallest_detectable,
    two_sided_p,
)

# With fewer speakers, an interval over speakers is too wide to say anything.
MIN_SPEAKERS = 5
MIN_UTTERANCES = 10


@dataclass(frozen=True, eq=False)
class Utterances:
    """A test set, in the order of its ids."""

    ids: np.ndarray
    words: np.ndarray
    speakers: np.ndarray

    @cached_property
    def speaker_count(self) -> int:
        return len(set(self.speakers) - {""})

    @property
    def unit(self) -> str:
        return "speakers" if self.speaker_count >= MIN_SPEAKERS else "utterances"

    @cached_property
    def clusters(self) -> np.ndarray:
        """Utterances without a speaker's name may all be one person's."""
        return pd.factorize(self.speakers)[0] if self.unit == "speakers" else np.arange(len(self.ids))

    def require_same(self, other: "Utterances") -> None:
        if self is other:
            return
        if not np.array_equal(self.ids, other.ids):
            example = min(set(self.ids) ^ set(other.ids), default="a repeated id")
            raise XferError(f"The two sides were scored on different test sets: only one has {example}.")
        if len(differing := self.ids[self.words != other.words]):
            raise XferError(f"The two sides were scored against different references, such as for {differing[0]}.")


@dataclass(frozen=True)
class System:
    """A model, or the mean of a group of models, under each of its seeds."""

    test: Utterances
    errors: dict[int, np.ndarray]
    """For each seed, each utterance's word errors."""

    @staticmethod
    def of(counts: pd.DataFrame, seed: int = 0, known: Utterances | None = None) -> "System":
        """`known` is the test set that it must have, which systems then share in memory."""
        counts = counts.sort_values("utterance_id")
        test = Utterances(*(counts[column].to_numpy() for column in ("utterance_id", "words", "speaker")))
        (known or test).require_same(test)
        return System(known or test, {seed: counts["word_errors"].to_numpy(dtype=float)})

    @staticmethod
    def mean_of(systems: Sequence["System"]) -> "System":
        by_seed: dict[int, list[np.ndarray]] = {}
        for system in systems:
            systems[0].test.require_same(system.test)
            for seed, errors in system.errors.items():
                by_seed.setdefault(seed, []).append(errors)
        return System(systems[0].test, {seed: np.mean(by_seed[seed], axis=0) for seed in sorted(by_seed)})

    @property
    def mean_errors(self) -> np.ndarray:
        return np.mean(list(self.errors.values()), axis=0)

    @property
    def rates(self) -> np.ndarray:
        return np.array([100 * errors.sum() / self.test.words.sum() for errors in self.errors.values()])


def _spreads(test: Utterances, errors: np.ndarray, seed_rates: Iterable[np.ndarray]) -> list[Spread]:
    """The test set's first. Empty if it is too small to judge by."""
    if np.count_nonzero(test.words) < MIN_UTTERANCES:
        return []
    return [
        over_clusters(errors, test.words, test.clusters),
        *(each for rates in seed_rates for each in over_seeds(rates)),
    ]


def _interval(value: float, spreads: list[Spread]) -> dict[str, float]:
    reach = half_width(spreads) if spreads else math.nan
    return {"low": value - reach, "high": value + reach}


def wer_interval(system: System) -> dict[str, float]:
    interval = _interval(system.rates.mean(), _spreads(system.test, system.mean_errors, [system.rates]))
    return interval | {"low": float(np.maximum(interval["low"], 0))}


def compare(system: System, rival: System, bound: float) -> dict[str, Any]:
    """`gain` is the points of corpus WER by which the system is below its rival."""
    (test := system.test).require_same(rival.test)
    saved, spoken = rival.mean_errors - system.mean_errors, test.words > 0
    paired = list(system.errors) == list(rival.errors)
    spreads = _spreads(test, saved, [rival.rates - system.rates] if paired else [system.rates, rival.rates])
    gain = float(rival.rates.mean() - system.rates.mean())
    return {
        "gain": gain,
        **_interval(gain, spreads),
        "p_difference": two_sided_p(abs(gain), spreads) if spreads else 1.0,
        "p_equivalence": two_sided_p(bound - abs(gain), spreads) / 2 if spreads and abs(gain) < bound else 1.0,
        "detectable_gain": smallest_detectable(spreads) if spreads else math.nan,
        "test_set_detectable_gain": smallest_detectable(spreads[:1]) if spreads else math.nan,
        "resampled": test.unit,
        "speakers": test.speaker_count,
        "seeds": min(len(system.errors), len(rival.errors)),
        "bound": bound,
        **paired_tests(-100 * saved[spoken] / test.words[spoken], bound)._asdict(),
    }


def judge(family: pd.DataFrame) -> pd.DataFrame:
    """Holm's correction over these comparisons, and their verdicts. Equivalence comes before a difference."""
    different, same = (holm(family[column].to_numpy()) for column in ("p_difference", "p_equivalence"))
    verdicts = np.select(
        [same < ALPHA, different >= ALPHA, family["gain"] > 0], ["equivalent", "inconclusive", "better"], "worse"
    )
    return family.assign(p_difference_holm=different, p_equivalence_holm=same, verdict=verdicts)
