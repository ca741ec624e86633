"""Whisper's own layers, run on clips laid end to end."""

from collections.abc import Sequence

import torch
from torch.nn import functional
from transformers.models.whisper.modeling_whisper import WhisperDecoder, WhisperEncoder

from xfer_assets.asr.kernels import working_type
from xfer_assets.asr.packing import Shared

# For each of the encoder's layers, and last for the decoder. None where a clip attends only to itself.
Silence = Sequence[Shared | None]


def embed(encoder: WhisperEncoder, mel: torch.Tensor, frames: int | None = None, silence: Silence = ()) -> torch.Tensor:
    """One clip's states, of shape (frames, width), after the convolutions and as many layers as `silence` is for."""
    states = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(mel)))).T[:frames]
    hidden = encoder.embed_positions.weight[None, : len(states)] + states
    hidden = functional.dropout(hidden, encoder.dropout, encoder.training)
    for layer, shared in zip(encoder.layers, silence, strict=False):
        hidden = layer(hidden, None, frames=[len(states)], shared=shared)
    return hidden[0]


def encode(
    encoder: WhisperEncoder, embedded: Sequence[torch.Tensor], silence: Silence, layers: int
) -> tuple[torch.Tensor, list[int]]:
    """From clips that have passed `layers`: states of shape (1, all frames, width), and each clip's frames."""
    hidden, frames = torch.cat(list(embedded))[None], [len(states) for states in embedded]
    for layer, shared in zip(encoder.layers[layers:], silence[layers:-1], strict=True):
        hidden = layer(hidden, None, frames=frames, shared=shared)
    # Converted once, and not by each of the decoder's layers.
    return encoder.layer_norm(hidden).to(working_type(hidden)), frames


def teacher_force(
    decoder: WhisperDecoder,
    sequences: Sequence[list[int]],
    encoded: torch.Tensor,
    frames: list[int],
    shared: Shared | None,
) -> tuple[torch.Tensor, ...]:
    """Each sequence's decoder states, of shape (tokens, width)."""
    tokens = [len(sequence) for sequence in sequences]
    ids = torch.tensor([token for sequence in sequences for token in sequence], device=encoded.device)
    positions = torch.cat([torch.arange(length, device=encoded.device) for length in tokens])
    # The output projection shares these weights, and a few rows are simply added to its gradient.
    hidden = functional.embedding(ids, decoder.embed_tokens.weight, sparse=decoder.config.tie_word_embeddings)
    hidden = hidden + decoder.embed_positions.weight[positions]
    hidden = functional.dropout(hidden[None], decoder.dropout, decoder.training)
    for layer in decoder.layers:
        hidden = layer(hidden, None, encoded, frames=frames, tokens=tokens, shared=shared)
    return decoder.layer_norm(hidden)[0].split(tokens)
