"""The silence that fills Whisper's 30 s, worked out once and shared by all clips.

Whisper cannot do without it: it parks spare attention on a few silent frames, whose states grow very large. But those
states hardly depend on what was said, so a clip can attend to the silence that follows some other sound.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from xfer_assets.asr.packing import Shared
from xfer_assets.asr.whisper_packing import convolve, embed
from xfer_assets.corpus.audio import SAMPLE_RATE

# The largest frames are kept as they are. The others are averaged in blocks, and a second is a whole number of those.
KEPT_FRAMES, BLOCK_FRAMES = 64, 25
# The first three formants of "a" and "i", in Hz.
_VOWELS = (730, 270), (1090, 2290), (2440, 3010)


@cache
def two_syllables() -> np.ndarray:
    """Synthetic. It serves as well as real speech; silence or noise is several times further from the true window."""
    time = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    harmonics = np.arange(1, 50)[:, None]
    pitches = harmonics * (140 - 60 * time)
    resonance = sum(1 / (1 + ((pitches - np.interp(time, (0, 0.25), ends)) / 90) ** 2) for ends in _VOWELS)
    voice = (np.sin(2 * np.pi * pitches.cumsum(axis=1) / SAMPLE_RATE) * resonance / harmonics).sum(axis=0)
    return (0.5 * voice / np.abs(voice).max() * np.sin(4 * np.pi * time) ** 2).astype(np.float32)


def _summary(hidden: torch.Tensor, norm: Any) -> Shared:
    """Keys and values are linear in the normalised states, so those are what is averaged."""
    states, positions = norm(hidden).float(), torch.arange(len(hidden), device=hidden.device)
    kept = hidden.float().norm(dim=1).topk(KEPT_FRAMES).indices
    is_averaged = states.new_ones(len(states)).index_fill(0, kept, 0).view(-1, BLOCK_FRAMES, 1)
    counts = is_averaged.sum(dim=1)
    means = (states.view(-1, BLOCK_FRAMES, states.shape[1]) * is_averaged).sum(dim=1) / counts.clamp(min=1)
    return Shared(
        torch.cat([states[kept], means]),
        torch.cat([kept, positions[::BLOCK_FRAMES]]),
        torch.cat([counts.new_zeros(KEPT_FRAMES), counts[:, 0].log()]),
    )


def summarise_silence(encoder: WhisperEncoder, mel: torch.Tensor) -> list[Shared]:
    """From a whole window's spectrogram: what each layer of the encoder attends to, and then the decoder."""
    was_training, summaries = encoder.training, []
    with torch.no_grad():
        frames = [len(mel) // 2]
        hidden = embed(encoder.eval(), convolve(encoder, [mel], frames), frames)
        for layer in encoder.layers:
            summaries.append(_summary(hidden[0], layer.self_attn_layer_norm))
            hidden = layer(hidden, None, frames=frames)
        summaries.append(_summary(hidden[0], encoder.layer_norm))
    encoder.train(was_training)
    # Autocast would go on using the weights that it converted here, which pass no gradient.
    torch.clear_autocast_cache()
    return summaries
