"""A language's own phoneme list, as URIEL's inventory features."""

import unicodedata
from collections.abc import Sequence

import regex

from xfer_assets.similarity.typology import ABSENT, PRESENT, Features
from xfer_assets.similarity.uriel import inventory_features

# URIEL's first inventory features are these segments, in code-point order. The order is what identifies
# them, because a few names are wrong: the feature for ʊ is called a labiodental approximant, and ʋ a flap.
SEGMENTS = """
a b bv bβ c cç d dð dɮ dʑ dʒ e f h i j k kp kx l m n o p pf pt pɸ q qχ r s t ts tɕ tɬ tθ u v w x y
æ ç ð ø ħ ŋ œ ɐ ɑ ɒ ɓ ɔ ɕ ɖ ɖʐ ɗ ɘ ə ɛ ɝ ɞ ɟ ɟʝ ɠ ɡb ɡɣ ɢ ɣ ɥ ɦ ɧ ɨ ɪ ɫ ɬ ɭ ɮ ɯ ɰ ɱ ɲ ɳ ɴ ɵ ɶ ɸ ɹ ɺ
ɻ ɽ ɾ ʀ ʁ ʂ ʃ ʄ ʈ ʈʂ ʉ ʊ ʋ ʌ ʍ ʎ ʏ ʐ ʑ ʒ ʔ ʕ ʙ ʝ ʟ β θ χ
""".split()  # noqa: SIM905

# URIEL has no alveolo-palatal stop or sonorants, and the palatals are nearest.
_SAME_SEGMENT = str.maketrans({"ȶ": "c", "ȡ": "ɟ", "ȵ": "ɲ", "ȴ": "ʎ", "ʦ": "ts", "ʤ": "dʒ", "ʨ": "tɕ", "ʥ": "dʑ"})
# Length, aspiration, nasality, ties and the like. The cedilla stays, being part of ç.
_MODIFIERS = regex.compile(r"[[\p{M}\p{Lm}\p{Sk}:]--\u0327]", regex.V1)


def as_ipa(phoneme: str) -> str:
    """One spelling for what keyboards type in several ways."""
    return unicodedata.normalize("NFD", phoneme).replace("g", "ɡ").replace(":", "ː").replace("\u0361", "")


def _base(phoneme: str) -> str:
    return unicodedata.normalize("NFC", _MODIFIERS.sub("", as_ipa(phoneme))).translate(_SAME_SEGMENT)


def uriel_inventory(phonemes: Sequence[str]) -> tuple[Features, list[str]]:
    """The segment features, and the phonemes that URIEL has no feature for. Its summary features stay unknown."""
    bases = {_base(phoneme) for phoneme in phonemes}
    names = zip(inventory_features(), SEGMENTS, strict=False)
    features = {name: PRESENT if segment in bases else ABSENT for name, segment in names}
    return features, [phoneme for phoneme in phonemes if _base(phoneme) not in SEGMENTS]
