"""Text normalisation that is safe for every script."""

import unicodedata

import regex

_LOOKALIKES = str.maketrans(dict.fromkeys("’‘ʼʻʹ′´`ꞌ", "'") | dict.fromkeys("‐‑", "-"))
# Joiners (U+200C, U+200D) are left alone: they are part of the spelling in Persian and Indic scripts.
_INVISIBLE = regex.compile(r"[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# Symbols count as letters, because orthographies mark tone and clitics with them (˥, ꞊, =, +).
_LETTER = r"[\p{L}\p{M}\p{N}\p{S}\u200c\u200d\p{Co}]"
# Marks that can stand inside a word: ng'ombe, ngarrka-ngku, ka:ni, col·lecció, 3.5, and the Tibetan tsheg.
_INSIDE_WORD = r"(?:['\-:·_/་׳״]++|(?<=\p{N})[.,](?=\p{N}))"
# At the edge of a word an apostrophe may be a glottal stop or an elision, so only a curly pair is a quotation.
_QUOTED = regex.compile(rf"(?<!{_LETTER})‘((?:[^‘’]++|’(?={_LETTER}))++)’")
_WORD = regex.compile(rf"'?{_LETTER}++(?:{_INSIDE_WORD}{_LETTER}++)*+'?")
_SPOKEN = regex.compile(r"[\p{L}\p{N}\p{Co}]")


def tidy(text: str) -> str:
    """The text as written, in NFC and with single spaces. Models train on this."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))).split())


def has_words(text: str) -> bool:
    """Whether anything is left of it after `normalise`."""
    return bool(_SPOKEN.search(text.translate(_LOOKALIKES)))


def normalise(text: str) -> str:
    """Lower-case words without the punctuation between them. Scores are counted on this."""
    # Lower-casing İ would leave a combining dot that plain i lacks.
    lowered = tidy(tidy(text).replace("İ", "i").lower())
    words = _WORD.findall(_QUOTED.sub(r" \1 ", lowered).translate(_LOOKALIKES))
    return " ".join(word for word in words if _SPOKEN.search(word))
