"""Attention over clips laid end to end, so that no arithmetic is spent on padding.

Every other part of a transformer layer treats positions separately. Attention is told where each clip ends.
"""

from typing import Any

import torch
from torch.nn import functional
from transformers import AttentionInterface

PACKED_ATTENTION = "xfer_packed"
# Plain attention keeps its weights for the backward pass. This bounds them, at a 22 s window.
MAX_PLAIN_WEIGHTS = 1100**2


def _attend_within_clip(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, causal: bool, dropout: float, scaling: float
) -> torch.Tensor:
    # On a CPU in bf16, two matrix products are several times faster than the fused kernel.
    plain_is_faster = query.is_cpu and query.dtype == torch.bfloat16 and not causal
    if plain_is_faster and (not query.requires_grad or query.shape[2] * key.shape[2] <= MAX_PLAIN_WEIGHTS):
        scaled = query if scaling == 1 else query * scaling
        return functional.dropout(torch.softmax(scaled @ key.mT, dim=-1), dropout) @ value
    return functional.scaled_dot_product_attention(query, key, value, None, dropout, causal, scale=scaling)


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    dropout: float,
    scaling: float,
    frames: list[int] | None = None,
    tokens: list[int] | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """`frames` and `tokens` are the clips' lengths. Without them, this is a decoding step over a batch."""
    if frames is None:
        attended = functional.scaled_dot_product_attention(query, key, value, attention_mask, scale=scaling)
        return attended.transpose(1, 2), None
    query_lengths = tokens or frames
    key_lengths = query_lengths if module.is_causal else frames
    clips = zip(query.split(query_lengths, 2), key.split(key_lengths, 2), value.split(key_lengths, 2), strict=True)
    parts = [_attend_within_clip(*clip, module.is_causal, dropout, scaling).transpose(1, 2) for clip in clips]
    return torch.cat(parts, dim=1), None


AttentionInterface.register(PACKED_ATTENTION, _attend)
