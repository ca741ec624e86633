"""Whisper's own layers, run on clips laid end to end."""

from collections.abc import Sequence

import torch
from torch.nn import functional
from transformers.models.whisper.modeling_whisper import WhisperDecoder, WhisperEncoder, WhisperModel

from xfer_assets.asr.kernels import linear, windows_of, working_type
from xfer_assets.asr.packing import Shared

# For each of the encoder's layers, and last for the decoder. None where a clip attends only to itself.
Silence = Sequence[Shared | None]
# A CPU compiles a kernel for each new shape, which takes longer than a few idle tokens do.
TOKEN_MULTIPLE = 8


def activated(layer: torch.nn.Conv1d, windows: torch.Tensor) -> torch.Tensor:
    return functional.gelu(linear(windows, layer.weight.mT.flatten(1), layer.bias))


def convolve(encoder: WhisperEncoder, mels: Sequence[torch.Tensor], frames: list[int]) -> torch.Tensor:
    """Of shape (all frames, width), from spectrograms of shape (time, bands). Two products serve all the clips."""
    triples = [windows_of(mel, encoder.conv1)[: 2 * count] for mel, count in zip(mels, frames, strict=True)]
    # The second convolution has a stride of two, so each frame sees a pair and the end of its clip's pair before.
    pairs = activated(encoder.conv1, torch.cat(triples)).view(sum(frames), -1)
    starts = torch.tensor([0, *frames[:-1]], device=pairs.device).cumsum(0)
    before = pairs[:, pairs.shape[1] // 2 :].roll(1, 0).index_fill(0, starts, 0)
    return activated(encoder.conv2, torch.cat([before, pairs], dim=1))


def embed(encoder: WhisperEncoder, convolved: torch.Tensor, frames: list[int]) -> torch.Tensor:
    """What the first layer is given, of shape (1, all frames, width)."""
    hidden = torch.cat([encoder.embed_positions.weight[:count] for count in frames]) + convolved
    return functional.dropout(hidden[None], encoder.dropout, encoder.training)


def run_layers(
    encoder: WhisperEncoder, hidden: torch.Tensor, frames: list[int], silence: Silence, layers: slice
) -> torch.Tensor:
    for layer, shared in zip(encoder.layers[layers], silence[:-1][layers], strict=True):
        hidden = layer(hidden, None, frames=frames, shared=shared)
    return hidden


def convert_once_after_norms(model: WhisperModel) -> None:
    """Three products read each of these norms, and autocast would convert its output anew for each."""
    for layer in *model.encoder.layers, *model.decoder.layers:
        layer.self_attn_layer_norm.register_forward_hook(lambda _norm, _inputs, states: states.to(working_type(states)))


def teacher_force(
    decoder: WhisperDecoder,
    sequences: Sequence[list[int]],
    encoded: torch.Tensor,
    frames: list[int],
    shared: Shared | None,
) -> list[torch.Tensor]:
    """Each sequence's decoder states, of shape (tokens, width)."""
    tokens = [min(len(each) + -len(each) % TOKEN_MULTIPLE, decoder.max_target_positions) for each in sequences]
    padded = [each + [0] * (count - len(each)) for each, count in zip(sequences, tokens, strict=True)]
    ids = torch.tensor([token for sequence in padded for token in sequence], device=encoded.device)
    positions = torch.cat([torch.arange(count, device=encoded.device) for count in tokens])
    # The output projection shares these weights, and a few rows are simply added to its gradient.
    hidden = functional.embedding(ids, decoder.embed_tokens.weight, sparse=decoder.config.tie_word_embeddings)
    # Not by indexing, whose gradient is summed in whichever order the threads arrive.
    hidden = hidden + functional.embedding(positions, decoder.embed_positions.weight)
    hidden = functional.dropout(hidden[None], decoder.dropout, decoder.training)
    encoded = encoded.to(working_type(encoded))
    for layer in decoder.layers:
        hidden = layer(hidden, None, encoded, frames=frames, tokens=tokens, shared=shared)
    states = decoder.layer_norm(hidden).squeeze(0).split(tokens)
    return [each[: len(sequence)] for each, sequence in zip(states, sequences, strict=True)]
