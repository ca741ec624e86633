"""Attention over clips laid end to end, so that no arithmetic is spent on padding.

Every other part of a transformer layer treats positions separately. Attention is told where each clip ends.
"""

import math
from typing import Any, NamedTuple

import torch
from torch.nn import functional
from transformers import AttentionInterface

from xfer_assets.asr.kernels import can_use_onednn, dropout, linear, softmax, working_type

PACKED_ATTENTION = "xfer_packed"
# Plain attention keeps its weights for the backward pass. This bounds them, at a 22 s window.
MAX_PLAIN_WEIGHTS = 1100**2
# From here on, it is faster to take one head at a time, whose weights stay in the cache.
MIN_WEIGHTS_BY_HEAD = {torch.float32: 300**2, torch.bfloat16: 500**2}
# As many as one core's own cache holds.
CACHED_WEIGHTS = 400_000


class Shared(NamedTuple):
    """States that every clip attends to besides its own. Each stands for some frames from a position on."""

    states: torch.Tensor
    positions: torch.Tensor
    log_counts: torch.Tensor

    def bias_after(self, frames: int) -> torch.Tensor:
        """To add to the scores of a clip's frames and then of these. Those that the clip itself covers drop out."""
        return functional.pad(self.log_counts.masked_fill(self.positions < frames, -torch.inf), (frames, 0))


def prefers_padding(device: torch.device) -> bool:
    """A GPU waits for Python to launch each operation, and attention clip by clip takes many more."""
    return device.type != "cpu"


def unpadded(states: torch.Tensor, lengths: list[int]) -> list[torch.Tensor]:
    return [row[:length] for row, length in zip(states, lengths, strict=True)]


def padding_bias(states: torch.Tensor, frames: list[int], shared: Shared | None = None) -> torch.Tensor:
    """To add to the scores of each row's states, and then of the shared ones."""
    ends = torch.tensor(frames).to(states.device, non_blocking=True)[:, None, None, None]
    bias = torch.where(torch.arange(states.shape[1], device=states.device) < ends, 0, -torch.inf)
    if shared:
        bias = torch.cat([bias, torch.where(shared.positions < ends, -torch.inf, shared.log_counts)], dim=-1)
    return bias.to(working_type(states))


def _attend_one_head(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None
) -> torch.Tensor:
    if query.dtype == torch.float32:
        return linear(linear(query, key, bias).softmax(dim=-1), value.T)
    # Left in oneDNN's own tensors, the weights reach its softmax without being copied.
    keys, values, biases = (None if each is None else each.contiguous().to_mkldnn() for each in (key, value.T, bias))
    product, blocks = torch.ops.aten.mkldnn_linear, len(query) * len(key) / (CACHED_WEIGHTS * torch.get_num_threads())
    rows = (each.to_mkldnn() for each in query.contiguous().chunk(math.ceil(blocks)))
    return torch.cat([product(product(each, keys, biases).softmax(dim=-1), values).to_dense() for each in rows])


def _attend_within_clip(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    bias: torch.Tensor | None,
    causal: bool,
    chance: float,
    scaling: float,
) -> torch.Tensor:
    """Each is (heads, positions, width). On a CPU, two plain products are often much faster than the fused kernel."""
    weights = query.shape[1] * key.shape[1]
    scaled = query if scaling == 1 else query * scaling
    if can_use_onednn(query) and not causal and weights >= MIN_WEIGHTS_BY_HEAD[query.dtype]:
        return torch.stack([_attend_one_head(*head, bias) for head in zip(scaled, key, value, strict=True)])
    if query.is_cpu and query.dtype == torch.bfloat16 and (not query.requires_grad or weights <= MAX_PLAIN_WEIGHTS):
        bias = query.new_full((query.shape[1],) * 2, -torch.inf).triu(1) if causal else bias
        scores = torch.bmm(scaled, key.mT) if bias is None else torch.baddbmm(bias, scaled, key.mT)
        return torch.bmm(dropout(softmax(scores), chance), value)
    mask = None if bias is None else bias.view(1, 1, 1, -1)
    return functional.scaled_dot_product_attention(
        scaled[None], key[None], value[None], mask, chance, causal, scale=1
    ).squeeze(0)


def _each_followed_by(clips: list[torch.Tensor], rows: torch.Tensor) -> list[torch.Tensor]:
    *batch, heads, _, width = clips[0].shape
    by_head = rows.view(-1, heads, width).transpose(0, 1).expand(*batch, -1, -1, -1)
    return [torch.cat([clip, by_head], dim=-2) for clip in clips]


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
    shared: Shared | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """`frames` and `tokens` are the clips' lengths. Without them, this is a padded batch or a decoding step."""
    if frames is None:
        if shared and not module.is_causal:
            (key,) = _each_followed_by([key], module.k_proj(shared.states))
            (value,) = _each_followed_by([value], module.v_proj(shared.states))
        causal = module.is_causal and query.shape[2] > 1
        attended = functional.scaled_dot_product_attention(
            query, key, value, attention_mask, dropout, causal, scale=scaling
        )
        return attended.transpose(1, 2), None
    query_lengths = tokens or frames
    key_lengths = query_lengths if module.is_causal else frames
    keys, values = (list(each.squeeze(0).split(key_lengths, 1)) for each in (key, value))
    biases: list[torch.Tensor | None] = [None] * len(frames)
    if shared and not module.is_causal:
        keys = _each_followed_by(keys, module.k_proj(shared.states))
        values = _each_followed_by(values, module.v_proj(shared.states))
        biases = [shared.bias_after(length).to(query.dtype) for length in frames]
    clips = zip(query.squeeze(0).split(query_lengths, 1), keys, values, biases, strict=True)
    parts = [_attend_within_clip(*clip, module.is_causal, dropout, scaling).transpose(0, 1) for clip in clips]
    return torch.cat(parts)[None], None


AttentionInterface.register(PACKED_ATTENTION, _attend)
