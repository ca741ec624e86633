"""Greedy search for Whisper. On a CPU, finished transcripts leave the batch. A GPU replays one step throughout."""

from collections.abc import Callable

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import Cache, DynamicCache, EncoderDecoderCache, StaticLayer
from transformers.models.whisper.modeling_whisper import WhisperDecoder

from xfer_assets.asr import replays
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
    is_fixed, replay = replays.wants_fixed_shapes(device), replays.Replays()
    places = torch.arange(decoder.max_target_positions, device=device)
    own = Cache([StaticLayer(len(places)) for _ in decoder.layers]) if is_fixed else DynamicCache()
    cache = EncoderDecoderCache(own, DynamicCache())

    def read(ids: torch.Tensor, place: torch.Tensor) -> torch.Tensor:
        hidden = (decoder.embed_tokens(ids) + decoder.embed_positions.weight[place])[:, None]
        so_far = torch.where(places <= place, 0, -torch.inf).to(memory).view(1, 1, 1, -1) if is_fixed else None
        for layer in decoder.layers:
            hidden = layer(hidden, so_far, memory, encoder_attention_mask=bias, cache=cache)
        return hidden

    def predict(ids: torch.Tensor, place: torch.Tensor) -> torch.Tensor:
        return best_tokens(projection(decoder.layer_norm(read(ids, place))[:, 0]))

    written: list[list[int]] = [[] for _ in encoded]
    budgets, cut_off = list(character_budgets), [True] * len(encoded)
    clips = list(range(len(encoded)))
    unfinished = set(clips)
    ids = torch.full((len(clips),), prefix[0], device=device)
    for position in range(len(places) - 1):
        is_given = position + 1 < len(prefix)
        found = replay(read if is_given and not is_fixed else predict, ids, places[position : position + 1])
        ids = torch.full_like(ids, prefix[position + 1]) if is_given else found
        if is_given:
            continue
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
        if not is_fixed and len(unfinished) <= (1 - DROP_AT_SHARE) * len(clips):
            rows = torch.tensor([row for row, clip in enumerate(clips) if clip in unfinished], device=device)
            cache.batch_select_indices(rows)
            clips, ids, bias = sorted(unfinished), ids[rows], bias[rows]
    return list(zip(written, cut_off, strict=True))
