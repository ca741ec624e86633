"""Greedy decoding sometimes repeats itself, and one such transcript can outweigh a whole test set."""

import re
from collections.abc import Sequence
from itertools import count

# People repeat themselves too, but seldom this often and at this length.
MIN_REPEATS, MIN_CHARACTERS = 5, 20
_REPETITION = re.compile(rf"(.+?)\1{{{MIN_REPEATS - 1},}}")
MIN_BANNED_TOKENS, SHARE_THAT_MAY_REPEAT = 8, 0.01


def without_loops(text: str) -> str:
    return _REPETITION.sub(lambda found: found[1] if len(found[0]) >= MIN_CHARACTERS else found[0], text)


def length_never_repeated(transcripts: Sequence[Sequence[int]]) -> int:
    """The fewest tokens in a row that hardly any of these transcripts has twice. It varies with script and genre."""
    repeating = transcripts
    for length in count(MIN_BANNED_TOKENS):
        runs = ([tuple(each[at : at + length]) for at in range(len(each) - length + 1)] for each in repeating)
        repeating = [each for each, found in zip(repeating, runs, strict=True) if len(set(found)) < len(found)]
        if len(repeating) <= SHARE_THAT_MAY_REPEAT * len(transcripts):
            break
    return length
