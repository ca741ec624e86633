"""Annotation tags in transcripts. Only known tags go: brackets around anything else hold words that were spoken."""

import re

from xfer_assets.corpus.text import tidy
from xfer_assets.study.reading import Cleaning

_EVENTS = (
    "noise|laugh|laughs|laughing|laughter|cough|coughs|coughing|breath|breathing|sigh|sighs|sneeze|music|applause|"
    "silence|pause|background|background noise|crosstalk|hesitation|filler|spoken_noise|vocalized-noise|non-speech"
)
# In round brackets, these could be words.
_SHORT_EVENTS = "cs|p|sil|spn|nsn|sp|fil|int|sta|spk"
_UNHEARD = "inaudible|unintelligible|incomprehensible|indistinct|unclear"


def _in_brackets(long: str, short: str) -> str:
    return rf"[\[<{{] ?/?(?:{long}|{short}) ?/?[\]>}}]|\(\(? ?(?:{long}) ?\)\)?"


_REMOVED = rf"(?i:{_in_brackets(_EVENTS, _SHORT_EVENTS)})|<p:>"
# `xxx` is CHAT's mark, `(( ))` the LDC's, and the rest are DoReCo's: a filler, and speech that was not written down.
_UNINTELLIGIBLE = (
    rf"(?i:{_in_brackets(_UNHEARD, 'unk|[?]+')})|(?<!\S)(?:xxx|\*{{3,}})(?!\w)|\(\( ?\)\)|<<ui>[^<>]*>|<<(?:fm|sg)>>"
)
_DORECO_LABEL = r"(?P<split> ?<<wip>> ?)|<<[a-z]{2,3}>(?P<word>[^<>]*)>"
_NOTHING = "(?!)"


def _any_of(texts: tuple[str, ...]) -> str:
    """A tag that is spelt like a word matches only a whole word."""
    literal = [tidy(text) for text in sorted(texts, key=len, reverse=True) if tidy(text)]
    whole = (r"(?<!\w)" * text[0].isalnum() + re.escape(text) + r"(?!\w)" * text[-1].isalnum() for text in literal)
    return "|".join(whole) or _NOTHING


class Cleaner:
    def __init__(self, settings: Cleaning) -> None:
        self._replacements = {tidy(old) or old: new for old, new in settings.replace}
        self._replaced = re.compile(
            "|".join(map(re.escape, sorted(self._replacements, key=len, reverse=True))) or _NOTHING
        )
        # The study's own lists come first, and so overrule ours.
        self._tags = re.compile(
            rf"(?P<kept>{_any_of(settings.keep)})|(?:{_any_of(settings.remove)})"
            rf"|(?P<unheard>{_any_of(settings.unintelligible)}|{_UNINTELLIGIBLE})|{_DORECO_LABEL}|{_REMOVED}"
        )
        self._may_have_tag = re.compile("." if settings != Cleaning() else r"[\[<{(*]|xxx").search

    def clean(self, text: str) -> tuple[str, bool]:
        """The text without its tags, and whether part of it is marked as not understood. `text` is tidy."""
        if not self._may_have_tag(text):
            return text, False
        text = self._replaced.sub(lambda found: self._replacements[found[0]], text)
        if any(found["unheard"] for found in self._tags.finditer(text)):
            return tidy(text), True
        return tidy(
            self._tags.sub(lambda found: found["kept"] or found["word"] or ("" if found["split"] else " "), text)
        ), False
