"""Byte-pair encoding with dropout (Provilkov et al. 2020), for a vocabulary whose ids are its merge ranks.

The tokenizers library has dropout too, but cannot seed it.
"""

import random
from collections.abc import Mapping
from itertools import pairwise


def merge(word: str, vocabulary: Mapping[str, int], dropout: float) -> list[int]:
    """At each merge, every possible one is passed over with probability `dropout`."""
    parts = list(word)
    while merges := [
        (vocabulary[left + right], index)
        for index, (left, right) in enumerate(pairwise(parts))
        if left + right in vocabulary and not (dropout and random.random() < dropout)
    ]:
        _, index = min(merges)
        parts[index : index + 2] = [parts[index] + parts[index + 1]]
    return [vocabulary[part] for part in parts]
