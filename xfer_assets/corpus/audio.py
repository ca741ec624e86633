"""Decoding a recording, and the store of 16 kHz mono copies that every model reads."""

from pathlib import Path

import numpy as np
import soundfile
import soxr

from xfer_assets.atomic import replacing
from xfer_assets.digests import digest, file_digest
from xfer_assets.errors import XferError

SAMPLE_RATE = 16_000
# A clip is decoded whole, so its length bounds memory.
MAX_CLIP_SECONDS = 600


class UnusableAudio(Exception):
    """Its message is the reason under which the clip is rejected."""


def decode(path: Path) -> np.ndarray:
    """The file's sound as 16 kHz mono."""
    try:
        with soundfile.SoundFile(path) as file:
            if file.frames > MAX_CLIP_SECONDS * file.samplerate:
                raise UnusableAudio("too_long")
            channels, rate = file.read(dtype="float32", always_2d=True), file.samplerate
    except soundfile.SoundFileError as error:
        raise UnusableAudio("unreadable_audio") from error
    if not len(channels) or not np.isfinite(channels).all():
        raise UnusableAudio("unreadable_audio")
    samples = channels.mean(axis=1)
    return samples if rate == SAMPLE_RATE else soxr.resample(samples, rate, SAMPLE_RATE)


def seconds_in_header(path: Path) -> float:
    try:
        return soundfile.info(path).duration
    except soundfile.SoundFileError:
        return 0


def load(stored: Path) -> np.ndarray:
    return soundfile.read(stored, dtype="float32")[0]


def _write(stored: Path, samples: np.ndarray) -> None:
    with replacing(stored) as partial:
        soundfile.write(partial, samples, SAMPLE_RATE, format="WAV", subtype="PCM_16")


class AudioStore:
    """One WAV file for each distinct source file, named for that file's content."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, audio_id: str) -> Path:
        return self.folder / audio_id[:2] / f"{audio_id}.wav"

    def add(self, source: Path, audio_id: str) -> float:
        """Store the clip unless it is there already, and return its seconds."""
        stored = self.path(audio_id)
        if not stored.exists():
            samples = decode(source)
            if file_digest(source) != audio_id:
                raise XferError(f"{source} changed while it was being read. Run again once it is complete.")
            _write(stored, samples)
        return soundfile.info(stored).frames / SAMPLE_RATE

    def cut(self, audio_id: str, start: float, duration: float) -> str:
        """Store a piece of a stored clip, and return its id."""
        first, frames = int(start * SAMPLE_RATE), int(duration * SAMPLE_RATE)
        piece_id = digest([audio_id, first, frames])
        if not self.path(piece_id).exists():
            _write(self.path(piece_id), soundfile.read(self.path(audio_id), frames, first, dtype="int16")[0])
        return piece_id
