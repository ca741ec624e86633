"""Whisper's own layers, run on clips laid end to end."""

from collections.abc import Sequence

import torch
from torch.nn import functional
from transformers.models.whisper.modeling_whisper import WhisperDecoder, WhisperEncoder


def encode(encoder: WhisperEncoder, features: Sequence[torch.Tensor]) -> tuple[torch.Tensor, list[int]]:
    """Encoder states of shape (1, all frames, width), and the number of frames in each clip."""
    embedded = []
    for mel in features:
        states = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel)))).T
        embedded.append(states + encoder.embed_positions.weight[: len(states)])
    frames = [len(states) for states in embedded]
    hidden = functional.dropout(torch.cat(embedded)[None], encoder.dropout, encoder.training)
    for layer in encoder.layers:
        hidden = layer(hidden, None, frames=frames)
    return encoder.layer_norm(hidden), frames


def teacher_force(
    decoder: WhisperDecoder, sequences: Sequence[list[int]], encoded: torch.Tensor, frames: list[int]
) -> tuple[torch.Tensor, ...]:
    """Each sequence's decoder states, of shape (tokens, width)."""
    tokens = [len(sequence) for sequence in sequences]
    ids = torch.tensor([token for sequence in sequences for token in sequence], device=encoded.device)
    positions = torch.cat([torch.arange(length, device=encoded.device) for length in tokens])
    hidden = decoder.embed_tokens(ids) + decoder.embed_positions.weight[positions]
    hidden = functional.dropout(hidden[None], decoder.dropout, decoder.training)
    for layer in decoder.layers:
        hidden = layer(hidden, None, encoded, frames=frames, tokens=tokens)
    return decoder.layer_norm(hidden)[0].split(tokens)
