"""How far a corpus error rate would move with other speakers and other seeds.

Each is resampled by leaving one out at a time. With so few of either a bootstrap is too narrow, so each variance gets
the t quantile of its own degrees of freedom (Banerjee's interval), which errs on the wide side.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

from xfer_assets.stats.paired import ALPHA

POWER = 0.8
SMALLEST_P = 1e-12


class Spread(NamedTuple):
    variance: float
    freedom: float


def over_clusters(errors: np.ndarray, words: np.ndarray, clusters: np.ndarray) -> Spread:
    """Of 100 errors / words. Clusters of unequal size count as fewer."""
    errors, words = np.bincount(clusters, errors), np.bincount(clusters, words)
    rates = 100 * (errors.sum() - errors) / (words.sum() - words)
    return Spread(float((len(rates) - 1) * rates.var()), max(float(words.sum() ** 2 / (words**2).sum()) - 1, 1))


def over_seeds(rates: np.ndarray) -> list[Spread]:
    """Of their mean. One seed says nothing about others."""
    return [Spread(float(rates.var(ddof=1)) / len(rates), len(rates) - 1)] if len(rates) > 1 else []


def half_width(spreads: Sequence[Spread], alpha: float = ALPHA) -> float:
    return math.sqrt(sum(variance * stdtrit(freedom, alpha / 2) ** 2 for variance, freedom in spreads))


def two_sided_p(distance: float, spreads: Sequence[Spread]) -> float:
    """The level at which the interval just reaches this far."""
    if distance <= 1e-9:
        return 1.0
    if half_width(spreads, SMALLEST_P) <= distance:
        return SMALLEST_P
    return math.exp(brentq(lambda log_p: half_width(spreads, math.exp(log_p)) - distance, math.log(SMALLEST_P), 0))


def smallest_detectable(spreads: Sequence[Spread]) -> float:
    return half_width(spreads) + half_width(spreads, 2 * (1 - POWER))
