"""Whisper's own layers, run on a padded batch. It gives `whisper_packing`'s numbers in fewer operations."""

from collections.abc import Sequence

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers.models.whisper.modeling_whisper import WhisperDecoder, WhisperEncoder

from xfer_assets.asr.kernels import windows_of, working_type
from xfer_assets.asr.packing import Shared, padding_bias, unpadded
from xfer_assets.asr.whisper_packing import Silence, activated


def encode_padded(
    encoder: WhisperEncoder, mels: list[torch.Tensor], frames: list[int], silence: Silence
) -> torch.Tensor:
    """Of shape (clips, frames, width), from spectrograms of shape (time, bands)."""
    batch = pad_sequence(mels, batch_first=True)
    hidden = activated(encoder.conv1, windows_of(batch, encoder.conv1)[:, : 2 * max(frames)])
    hidden = activated(encoder.conv2, windows_of(hidden, encoder.conv2))
    hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
    hidden = functional.dropout(hidden, encoder.dropout, encoder.training)
    for layer, shared in zip(encoder.layers, silence[:-1], strict=True):
        hidden = layer(hidden, padding_bias(hidden, frames, shared), shared=shared)
    return encoder.layer_norm(hidden)


def teacher_force_padded(
    decoder: WhisperDecoder, inputs: list[list[int]], encoded: torch.Tensor, frames: list[int], shared: Shared | None
) -> Sequence[torch.Tensor]:
    """Each clip's last states. Padding comes last, where causal attention hides it."""
    ids = pad_sequence(list(map(torch.tensor, inputs)), batch_first=True).to(encoded.device)
    hidden = decoder.embed_tokens(ids) + decoder.embed_positions.weight[: ids.shape[1]]
    hidden = functional.dropout(hidden, decoder.dropout, decoder.training)
    encoded, bias = encoded.to(working_type(encoded)), padding_bias(encoded, frames, shared)
    for layer in decoder.layers:
        hidden = layer(hidden, None, encoded, encoder_attention_mask=bias, shared=shared)
    return unpadded(decoder.layer_norm(hidden), list(map(len, inputs)))
