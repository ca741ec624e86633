"""Greedy search for Whisper, in which finished transcripts leave the batch."""

from collections.abc import Callable

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, EncoderDecoderCache
from transformers.models.whisper.modeling_whisper import WhisperDecoder

from xfer_assets.asr.packing import Shared

# Dropping rows copies the whole cache, so it waits until this share of them has finished.
DROP_AT_SHARE = 0.25


def best_tokens(logits: torch.Tensor) -> torch.Tensor:
    """NumPy's search is vectorised, and PyTorch's is not on a CPU."""
    return torch.from_numpy(logits.float().numpy().argmax(axis=1)) if logits.is_cpu else logits.argmax(dim=1)


def greedy_search(
    decoder: WhisperDecoder,
    projection: Callable[[torch.Tensor], torch.Tensor],
    encoded: tuple[torch.Tensor, ...],
    shared: Shared | None,
    prefix: list[int],
    characters_in_token: list[int],
    character_budgets: list[int],
) -> list[tuple[list[int], bool]]:
    """Each clip's tokens, and whether they were cut off before the model ended them.

    The last token that `projection` scores is end-of-text; those before it are all the text tokens.
    """
    end, device = len(characters_in_token) - 1, encoded[0].device
    heard = [torch.cat([states, shared.states.to(states)]) if shared else states for states in encoded]
    biases = [shared.bias_after(len(states)) if shared else states.new_zeros(len(states)) for states in encoded]
    memory = pad_sequence(heard, batch_first=True)
    bias = pad_sequence(biases, batch_first=True, padding_value=-torch.inf).to(memory)[:, None, None]
    cache = EncoderDecoderCache(DynamicCache(), DynamicCache())

    written: list[list[int]] = [[] for _ in encoded]
    budgets, cut_off = list(character_budgets), [True] * len(encoded)
    clips = list(range(len(encoded)))
    unfinished = set(clips)
    ids = torch.full((len(clips),), prefix[0], device=device)
    for position in range(decoder.max_target_positions - 1):
        hidden = (decoder.embed_tokens(ids) + decoder.embed_positions.weight[position])[:, None]
        for layer in decoder.layers:
            hidden = layer(hidden, None, memory, encoder_attention_mask=bias, cache=cache)
        if position + 1 < len(prefix):
            ids = torch.full_like(ids, prefix[position + 1])
            continue
        ids = best_tokens(projection(decoder.layer_norm(hidden)[:, 0]))
        for clip, token in zip(clips, ids.tolist(), strict=True):
            if clip not in unfinished:
                continue
            cut_off[clip] = token != end
            budgets[clip] -= characters_in_token[token]
            if token == end or budgets[clip] < 0:
                unfinished.remove(clip)
            else:
                written[clip].append(token)
        if not unfinished:
            break
        if len(unfinished) <= (1 - DROP_AT_SHARE) * len(clips):
            rows = torch.tensor([row for row, clip in enumerate(clips) if clip in unfinished], device=device)
            cache.batch_select_indices(rows)
            clips, ids, bias = sorted(unfinished), ids[rows], bias[rows]
    return list(zip(written, cut_off, strict=True))
