"""Finding the stretches of speech in a long recording, with Silero VAD."""

import warnings
from functools import cache
from pathlib import Path
from typing import Any

import soundfile
import torch

from xfer_assets.corpus.media import SAMPLE_RATE
from xfer_assets.progress import progress_bar

FRAME_SAMPLES = 512
# A shorter pause is within a sentence. Models are trained on clips well under Whisper's 30 s.
MIN_PAUSE_MS, MARGIN_MS, MAX_SECONDS = 500, 200, 20


@cache
def _silero() -> Any:
    # Importing it sets PyTorch to one thread for good.
    threads = torch.get_num_threads()
    import silero_vad

    torch.set_num_threads(threads)
    return silero_vad


def find_speech(wave: Path) -> list[tuple[int, int]]:
    """The first and last sample of each stretch in a 16 kHz mono file."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        detector, samples, chances = _silero().load_silero_vad(), soundfile.info(wave).frames, []
    with torch.no_grad(), progress_bar("finding speech", samples // FRAME_SAMPLES, "frame") as bar:
        for block in soundfile.blocks(wave, 1024 * FRAME_SAMPLES, dtype="float32"):
            padded = torch.nn.functional.pad(torch.from_numpy(block), (0, -len(block) % FRAME_SAMPLES))
            chances += [detector(frame, SAMPLE_RATE).item() for frame in padded.split(FRAME_SAMPLES)]
            bar.update(len(block) // FRAME_SAMPLES)
    stretches = _silero().get_speech_timestamps_from_probs(
        chances,
        max_speech_duration_s=MAX_SECONDS,
        min_silence_duration_ms=MIN_PAUSE_MS,
        speech_pad_ms=MARGIN_MS,
        audio_length_samples=samples,
    )
    return [(stretch["start"], stretch["end"]) for stretch in stretches]
