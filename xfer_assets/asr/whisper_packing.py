"""Whisper's own layers, run on clips laid end to end, so that no arithmetic is spent on padding.

Every layer but attention treats positions separately. Attention is told where each clip ends.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional
from transformers import AttentionInterface
from transformers.models.whisper.modeling_whisper import WhisperAttention, WhisperDecoder, WhisperEncoder

PACKED_ATTENTION = "xfer_packed"
# Plain attention keeps its weights for the backward pass. This bounds them, at a 22 s window.
MAX_PLAIN_WEIGHTS = 1100**2


def _attend_within_clip(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, causal: bool, dropout: float
) -> torch.Tensor:
    # On a CPU in bf16, two matrix products are several times faster than the fused kernel.
    plain_is_faster = query.is_cpu and query.dtype == torch.bfloat16 and not causal and not dropout
    if plain_is_faster and (not query.requires_grad or query.shape[2] * key.shape[2] <= MAX_PLAIN_WEIGHTS):
        return torch.softmax(query @ key.mT, dim=-1) @ value
    # Whisper has already scaled the query.
    return functional.scaled_dot_product_attention(query, key, value, None, dropout, causal, scale=1.0)


def _attend(
    module: WhisperAttention,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    dropout: float,
    frames: list[int] | None = None,
    tokens: list[int] | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """`frames` and `tokens` are the clips' lengths. Without them, this is a decoding step over a batch."""
    if frames is None:
        attended = functional.scaled_dot_product_attention(query, key, value, attention_mask, scale=1.0)
        return attended.transpose(1, 2), None
    query_lengths = tokens or frames
    key_lengths = query_lengths if module.is_causal else frames
    clips = zip(query.split(query_lengths, 2), key.split(key_lengths, 2), value.split(key_lengths, 2), strict=True)
    parts = [_attend_within_clip(*clip, module.is_causal, dropout).transpose(1, 2) for clip in clips]
    return torch.cat(parts, dim=1), None


AttentionInterface.register(PACKED_ATTENTION, _attend)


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
