"""A recording's sound as 16 kHz mono, a block at a time: through libsndfile or, for M4A and video, through FFmpeg."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import soundfile
import soxr

SAMPLE_RATE = 16_000
BLOCK_SAMPLES = 2**18
# In the order in which one is preferred, where a recording comes in several.
SUFFIXES = (
    *(".wav", ".flac", ".aif", ".aiff", ".opus", ".ogg", ".oga", ".mp3", ".m4a", ".aac", ".wma", ".amr", ".caf"),
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".3gp"),
)
# No playlist format, which could make FFmpeg open another file or an address.
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,asf,aac,ogg,mp3,wav,flac,amr,caf,aiff"


class UnusableAudio(Exception):
    """Its message is the reason under which the clip is rejected."""


class Sound(NamedTuple):
    seconds: float
    """As the header has it."""
    rate: int
    channels: int
    blocks: Iterator[np.ndarray]
    """Each of shape (samples, channels)."""


def _ffmpeg_blocks(container: Any, rate: int) -> Iterator[np.ndarray]:
    import av

    to_float, is_first = av.AudioResampler("fltp", rate=rate, frame_size=2**16), True
    for frame in container.decode(audio=0):
        # Annotations count from the start of the video, and its sound may begin later.
        if is_first and (late := (frame.time or 0) - (container.start_time or 0) / av.time_base) > 0.001:
            yield np.zeros((round(min(late, 60) * rate), frame.layout.nb_channels), np.float32)
        is_first, frame.pts = False, None
        yield from (part.to_ndarray().T for part in to_float.resample(frame))
    yield from (part.to_ndarray().T for part in to_float.resample(None))


def _libsndfile_blocks(file: soundfile.SoundFile) -> Iterator[np.ndarray]:
    while len(block := file.read(BLOCK_SAMPLES // file.channels, "float32", always_2d=True)):
        yield block


@contextmanager
def _through_ffmpeg(source: Path | BinaryIO) -> Iterator[Sound]:
    import av

    try:
        # Opened here, so that FFmpeg cannot take a name for an address.
        with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
            file.seek(0)
            with av.open(file, "r", container_options={"format_whitelist": _CONTAINERS}) as media:
                if (
                    not media.streams.audio
                    or not (track := media.streams.audio[0].codec_context)
                    or not track.sample_rate
                ):
                    raise UnusableAudio("unreadable_audio")
                seconds = (media.duration or 0) / av.time_base
                yield Sound(
                    seconds, track.sample_rate, track.layout.nb_channels, _ffmpeg_blocks(media, track.sample_rate)
                )
    except (av.FFmpegError, FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UnusableAudio("unreadable_audio") from error


@contextmanager
def open_sound(source: Path | BinaryIO) -> Iterator[Sound]:
    try:
        file = soundfile.SoundFile(source)
    except soundfile.SoundFileError:
        file = None
    if file is None:
        with _through_ffmpeg(source) as sound:
            yield sound
    else:
        with file:
            yield Sound(file.frames / file.samplerate, file.samplerate, file.channels, _libsndfile_blocks(file))


def mono_blocks(sound: Sound, channel: int | None = None) -> Iterator[np.ndarray]:
    """One channel, counted from 0, or the mean of all."""
    if channel is not None and channel >= sound.channels:
        raise UnusableAudio("no_such_channel")
    resampler = soxr.ResampleStream(sound.rate, SAMPLE_RATE, 1) if sound.rate != SAMPLE_RATE else None
    try:
        for block in sound.blocks:
            samples = block.mean(axis=1) if channel is None and sound.channels > 1 else block[:, channel or 0]
            if not np.isfinite(samples).all():
                raise UnusableAudio("unreadable_audio")
            yield resampler.resample_chunk(np.ascontiguousarray(samples)) if resampler else samples
    except soundfile.SoundFileError as error:
        raise UnusableAudio("unreadable_audio") from error
    if resampler:
        yield resampler.resample_chunk(np.empty(0, np.float32), last=True)


def seconds_in_header(source: Path | BinaryIO) -> float:
    try:
        with open_sound(source) as sound:
            return sound.seconds
    except UnusableAudio:
        return 0
