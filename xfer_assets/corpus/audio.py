"""Cutting clips from a recording in one pass, and the store of 16 kHz mono copies that every model reads."""

import math
import os
import wave
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile

from xfer_assets.atomic import replacing
from xfer_assets.corpus.media import SAMPLE_RATE, UnusableAudio, mono_blocks, open_sound
from xfer_assets.digests import digest

# A clip is held whole, so its length bounds memory.
MAX_CLIP_SECONDS = 600
# Annotations often run a little past the end of their recording.
SLACK_SECONDS = 0.25


class Cut(NamedTuple):
    start: float
    end: float
    audio_id: str


def _as_pcm(samples: np.ndarray) -> np.ndarray:
    return np.rint(samples * 2**15).clip(-(2**15), 2**15 - 1).astype(np.int16)


def cut_clips(source: Path | BinaryIO, channel: int, cuts: Sequence[Cut]) -> Iterator[tuple[str, np.ndarray | str]]:
    """Each cut's id, with its 16-bit samples or the reason why it has none. The source is decoded once."""
    pending = deque(sorted(cuts))
    held, first = np.empty(0, np.int16), 0

    def position(seconds: float) -> float:
        return seconds if math.isinf(seconds) else round(seconds * SAMPLE_RATE) - first

    try:
        with open_sound(source) as sound:
            blocks, is_over = mono_blocks(sound, None if channel < 0 else channel), False
            while pending:
                start, end, audio_id = pending[0]
                known = (first + len(held)) / SAMPLE_RATE
                if min(end, max(sound.seconds, known)) - start > MAX_CLIP_SECONDS:
                    yield pending.popleft().audio_id, "too_long"
                elif position(end) <= len(held) or is_over:
                    samples = held[int(position(start)) : int(min(position(end), len(held)))]
                    is_inside = len(samples) and (math.isinf(end) or end <= known + SLACK_SECONDS)
                    yield audio_id, samples if is_inside else "outside_recording" if known else "unreadable_audio"
                    pending.popleft()
                elif (block := next(blocks, None)) is None:
                    is_over = True
                else:
                    passed = int(min(position(start), len(held)))
                    held, first = np.concatenate([held[passed:], _as_pcm(block)]), first + passed
    except UnusableAudio as error:
        yield from ((cut.audio_id, str(error)) for cut in pending)


def load(stored: Path) -> np.ndarray:
    return soundfile.read(stored, dtype="float32")[0]


class AudioStore:
    """One WAV file for each distinct clip, named for the content that it was cut from."""

    def __init__(self, folder: Path, measures: Path | None = None) -> None:
        self.folder, self.measures = folder, measures

    def path(self, audio_id: str) -> Path:
        return self.folder / f"{audio_id[:2]}/{audio_id}.wav"

    def ids(self) -> set[str]:
        return {name.removesuffix(".wav") for _, _, names in os.walk(self.folder) for name in names}

    def add(self, audio_id: str, samples: np.ndarray) -> None:
        with replacing(self.path(audio_id)) as partial, wave.open(str(partial), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, len(samples), "NONE", ""))
            file.writeframes(samples.data)

    def cut(self, audio_id: str, start: float, duration: float) -> str:
        """Store a piece of a stored clip, and return its id."""
        first, frames = int(start * SAMPLE_RATE), int(duration * SAMPLE_RATE)
        piece_id = digest([audio_id, first, frames])
        if not self.path(piece_id).exists():
            self.add(piece_id, soundfile.read(self.path(audio_id), frames, first, dtype="int16")[0])
        return piece_id
