"""The relatedness paper's tests, which take each utterance's difference in WER as independent."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata, wilcoxon

ALPHA = 0.05
# Far finer than two different error rates can be, and far coarser than floating-point noise.
DECIMALS = 9


class PairedTests(NamedTuple):
    n: int
    median_difference: float
    rank_biserial: float
    p_wilcoxon: float
    p_tost: float
    paper_label: str


def _signed_rank_p(differences: np.ndarray, alternative: str) -> float:
    """Zeros are left out, as Wilcoxon did. Equal differences share their rank."""
    rounded = differences.round(DECIMALS)
    nonzero = rounded[rounded != 0]
    return float(wilcoxon(nonzero, alternative=alternative).pvalue) if len(nonzero) else 1.0


def paired_tests(differences: np.ndarray, bound: float) -> PairedTests:
    """A negative difference is an utterance on which the first system has the lower WER."""
    rounded = differences.round(DECIMALS)
    nonzero = rounded[rounded != 0]
    ranks = rankdata(np.abs(nonzero))
    p_tost = max(_signed_rank_p(differences + bound, "greater"), _signed_rank_p(differences - bound, "less"))
    return PairedTests(
        n=len(differences),
        median_difference=float(np.median(rounded)) + 0.0,
        rank_biserial=float(ranks @ np.sign(nonzero) / ranks.sum()) if len(nonzero) else 0.0,
        p_wilcoxon=_signed_rank_p(differences, "two-sided"),
        p_tost=p_tost,
        paper_label="practically equivalent" if p_tost < ALPHA else "practically meaningful",
    )


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted[np.argsort(order)]
