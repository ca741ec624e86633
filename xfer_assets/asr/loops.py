"""Greedy decoding sometimes repeats itself, and one such transcript can outweigh a whole test set."""

import re
from collections.abc import Sequence

# People repeat themselves too, but seldom this often and at this length.
MIN_REPEATS, MIN_CHARACTERS = 5, 20
_REPETITION = re.compile(rf"(.+?)\1{{{MIN_REPEATS - 1},}}")
MIN_BANNED_TOKENS, SHARE_THAT_MAY_REPEAT = 8, 0.01


def without_loops(text: str) -> str:
    return _REPETITION.sub(lambda found: found[1] if len(found[0]) >= MIN_CHARACTERS else found[0], text)


def _repeats_a_run(tokens: Sequence[int], length: int) -> bool:
    runs = [tuple(tokens[at : at + length]) for at in range(len(tokens) - length + 1)]
    return len(set(runs)) < len(runs)


def length_never_repeated(transcripts: Sequence[Sequence[int]]) -> int:
    """The fewest tokens in a row that hardly any of these transcripts has twice. It varies with script and genre."""
    length, repeating, allowed = MIN_BANNED_TOKENS, transcripts, SHARE_THAT_MAY_REPEAT * len(transcripts)
    while len(repeating := [each for each in repeating if _repeats_a_run(each, length)]) > allowed:
        length += 1
    return length
