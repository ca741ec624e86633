"""Which tiers of an ELAN or Praat file hold the transcript, and their utterances."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import combinations
from typing import NamedTuple

from xfer_assets.corpus.text import tidy
from xfer_assets.errors import XferError

TYPE_PREFIX = "type:"
# The name of the tier that xfer writes, so that nobody takes it for a person's work.
AUTOMATIC = "automatic transcript"
_TRANSCRIPT = {
    *("tx", "txt", "text", "trs", "transcript", "transcription", "transcriptions", "utterance", "utterances", "utt"),
    *("sentence", "sentences", "phrase", "phrases", "ortho", "orthography", "orthographic", "vernacular", "speech"),
}
_WORDS = {"wd", "word", "words"}
_OTHER = {
    *(
        "ft",
        "fte",
        "free",
        "translation",
        "translations",
        "gloss",
        "glosses",
        "gls",
        "gl",
        "ge",
        "lit",
        "segnum",
        "ref",
    ),
    *("note", "notes", "nt", "comment", "comments", "phone", "phones", "ph", "phoneme", "phonemes", "phonetic", "ipa"),
    *("morph", "morpheme", "morphemes", "mb", "pos", "ps", "syllable", "syllables", "gesture", "gestures", "noise"),
}
# Words are gathered into utterances at pauses this long, or at any gap once an utterance is long.
PAUSE_SECONDS, LONG_SECONDS, LONGEST_SECONDS = 0.5, 12, 25
MAX_SPEAKER_TIERS = 64


class Span(NamedTuple):
    start: float
    end: float
    text: str


class Tier(NamedTuple):
    name: str
    spans: list[Span]
    """In the order of time. One without a time has NaN."""
    type: str = ""
    participant: str = ""

    @property
    def _label_and_speaker(self) -> tuple[str, str]:
        """From `tx@LB`, or from the Montreal Forced Aligner's `LB - words`."""
        if "@" in self.name:
            return self.name.partition("@")[::2]
        speaker, _, label = self.name.rpartition(" - ")
        return label, speaker

    @property
    def role(self) -> str:
        for name in self._label_and_speaker[0], self.type:
            words = set(re.split(r"[\W_]+", name.lower()))
            for role, known in ("other", _OTHER), ("words", _WORDS), ("transcript", _TRANSCRIPT):
                if words & known:
                    return role
        return "unknown"

    @property
    def speaker(self) -> str:
        is_a_name = (
            not self.type and self.role == "unknown" and not re.fullmatch(r"(?i)default|tier\W*\d*|silences", self.name)
        )
        return self.participant or self._label_and_speaker[1] or (self.name if is_a_name else "")

    def is_unclaimed_output(self, wanted: Iterable[str] = ()) -> bool:
        """Whether `xfer transcribe` wrote it, and the study does not ask for it by name. A pattern is not enough."""
        return tidy(self.name).lower() == AUTOMATIC and AUTOMATIC not in (tidy(name).lower() for name in wanted)

    def matches(self, wanted: str) -> bool:
        name = self.type if wanted.lower().startswith(TYPE_PREFIX) else self.name
        name, wanted = tidy(name).lower(), tidy(wanted.lower().removeprefix(TYPE_PREFIX))
        return name == wanted or fnmatchcase(name, wanted)


def describe(tiers: Sequence[Tier]) -> str:
    lines = []
    for tier in tiers[:MAX_SPEAKER_TIERS]:
        sample = " | ".join(span.text for span in tier.spans[len(tier.spans) // 2 :][:3])
        lines.append(
            f"\n  {tier.name} ({f'type {tier.type}, ' * bool(tier.type)}{len(tier.spans)} annotations): {sample[:70]!r}"
        )
    return "".join(lines)


def _run_together(one: Tier, other: Tier) -> bool:
    """Speakers take turns. A translation lies over its transcript."""
    one, other = sorted([one, other], key=lambda tier: len(tier.spans))
    starts = [span.start for span in other.spans]
    middles = [(span.start + span.end) / 2 for span in one.spans]
    covered = sum((at := bisect_right(starts, middle)) > 0 and middle < other.spans[at - 1].end for middle in middles)
    return covered > len(middles) / 2


def _are_speakers(tiers: Sequence[Tier]) -> bool:
    if len(tiers) > MAX_SPEAKER_TIERS or len({tier.type for tier in tiers}) > 1:
        return False
    if all(tier.role != "unknown" for tier in tiers) and len({tier.speaker for tier in tiers}) == len(tiers):
        return True
    return not any(_run_together(*pair) for pair in combinations(tiers, 2))


def choose(tiers: Sequence[Tier], wanted: Sequence[str], file: object) -> list[Tier]:
    tiers = [tier for tier in tiers if tier.spans]
    if wanted:
        return [tier for tier in tiers if any(map(tier.matches, wanted))]
    tiers = [tier for tier in tiers if not tier.is_unclaimed_output()] or tiers
    by_role = {role: [tier for tier in tiers if tier.role == role] for role in ("transcript", "unknown", "words")}
    # A tier of numbered labels, such as `story_001`, only carries the times of the tiers below it.
    by_role["unknown"] = [
        tier for tier in by_role["unknown"] if not all(re.fullmatch(r"\S*\d", span.text) for span in tier.spans)
    ]
    candidates = by_role["transcript"] or by_role["unknown"] + by_role["words"]
    if tiers and not (candidates and _are_speakers(candidates)):
        raise XferError(
            f"It is not clear which tier of {file} is the transcript. Name it with `tier`:{describe(tiers)}"
        )
    return candidates


def utterances_of(tier: Tier) -> list[Span]:
    if tier.role != "words":
        return tier.spans
    joined: list[Span] = []
    for word in tier.spans:
        last = joined[-1] if joined else None
        pause = PAUSE_SECONDS if last and last.end - last.start < LONG_SECONDS else 1e-3
        if last and word.start - last.end < pause and word.end - last.start < LONGEST_SECONDS:
            joined[-1] = Span(last.start, word.end, f"{last.text} {word.text}")
        else:
            joined.append(word)
    return joined
