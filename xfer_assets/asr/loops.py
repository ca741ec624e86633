"""Greedy decoding sometimes repeats itself, and one such transcript can outweigh a whole test set."""

import re

# People repeat themselves too, but seldom this often and at this length.
MIN_REPEATS, MIN_CHARACTERS = 5, 20
_REPETITION = re.compile(rf"(.+?)\1{{{MIN_REPEATS - 1},}}")


def without_loops(text: str) -> str:
    return _REPETITION.sub(lambda found: found[1] if len(found[0]) >= MIN_CHARACTERS else found[0], text)
