"""Comparing languages on the features that are attested for both. Nothing is imputed."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from xfer_assets.language_codes import members_of

ABSENT, PRESENT = "0", "1"

Features = Mapping[str, str]
"""A feature's value is ABSENT, PRESENT or the name of one of several categories. An unknown one is left out."""


class Source(Protocol):
    """A typological database."""

    def features(self, code: str, glottocode: str | None) -> Features: ...


class Comparison(NamedTuple):
    cosine: float
    hamming: float
    """One less the Hamming distance: the share of features on which the two agree."""
    support: int


def look_up(
    source: Source, code: str, glottocode: str | None, glottocode_of: Callable[[str], str | None]
) -> tuple[Features, str]:
    """The features, and the code they were found under: for a macrolanguage without any, its best-described member."""
    if features := source.features(code, glottocode or glottocode_of(code)):
        return features, glottocode or code
    members = [] if glottocode else members_of(code)
    described = [(source.features(member, glottocode_of(member)), member) for member in members]
    return max(described, key=lambda found: len(found[0]), default=({}, code))


def compare(left: Features, right: Features) -> Comparison:
    """For the cosine, a feature with categories counts as one binary feature for each."""
    shared = [(value, right[name]) for name, value in left.items() if name in right]
    if not shared:
        return Comparison(math.nan, math.nan, 0)
    both = sum(a == b != ABSENT for a, b in shared)
    lengths = math.sqrt(sum(a != ABSENT for a, _ in shared) * sum(b != ABSENT for _, b in shared))
    agreed = sum(a == b for a, b in shared)
    return Comparison(both / lengths if lengths else math.nan, agreed / len(shared), len(shared))


def genealogical(left: Features, right: Features) -> tuple[float, int]:
    """The cosine between the sets of branches that two languages are on, and the number they share."""
    shared = len(left.keys() & right.keys())
    return (shared / math.sqrt(len(left) * len(right)) if left and right else math.nan), shared


def geographic(left: Features, right: Features) -> tuple[float, int]:
    """1 at the same place and 0 at the antipode, falling evenly with the great-circle distance."""
    if not left or not right:
        return math.nan, 0
    (lat_a, lon_a), (lat_b, lon_b) = np.radians(
        [[float(at["latitude"]), float(at["longitude"])] for at in (left, right)]
    )
    haversine = np.sin((lat_a - lat_b) / 2) ** 2 + np.cos(lat_a) * np.cos(lat_b) * np.sin((lon_a - lon_b) / 2) ** 2
    return float(1 - 2 * np.arcsin(min(np.sqrt(haversine), 1)) / np.pi), 1


def all_pairs(languages: Sequence[Features], measure: Callable[[Features, Features], tuple]) -> np.ndarray:
    """One square matrix for each value that the measure returns."""
    return np.moveaxis(np.array([[measure(left, right) for right in languages] for left in languages]), 2, 0)
