"""Faults that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class XferError(Exception):
    """Shown as one message, without a traceback."""


class Infeasible(XferError):
    """The study asks for what its data cannot give, so no training should start."""


class NotLearned(XferError):
    """A training that must not pass as a result."""


def suggest(wrong: object, valid: Iterable[str]) -> str:
    """A sentence that names the nearest valid word, or all of them when none is near."""
    choices = list(valid)
    nearest = get_close_matches(str(wrong).lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
