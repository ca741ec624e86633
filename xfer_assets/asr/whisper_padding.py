"""Whisper's own layers, run on a padded batch. Lengths are tensors, so that one recording serves many batches."""

from collections.abc import Sequence

import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers.models.whisper.modeling_whisper import WhisperDecoder, WhisperEncoder

from xfer_assets.asr.kernels import windows_of, working_type
from xfer_assets.asr.packing import Shared, padding_bias
from xfer_assets.asr.whisper_packing import Silence, activated

# Finer steps would waste less arithmetic, and need more recordings.
FRAME_MULTIPLE, TOKEN_MULTIPLE = 250, 64
NO_TARGET = -100


def pad_spectrograms(mels: Sequence[torch.Tensor], frames: list[int], rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Of shape (rows, time, bands), and each row's frames. A spare row has one, since attention needs some."""
    longest, spare = max(frames) + -max(frames) % FRAME_MULTIPLE, rows - len(mels)
    batch = pad_sequence(list(mels), batch_first=True)
    # One more frame, which the convolutions of the last may see.
    batch = functional.pad(batch, (0, 0, 0, 2 * (longest + 1) - batch.shape[1], 0, spare))
    return batch, torch.tensor(frames + [1] * spare, device=batch.device)


def pad_tokens(prefix: list[int], labels: Sequence[list[int]], rows: int, most: int) -> torch.Tensor:
    """The decoder's inputs and its targets, of shape (2, rows, tokens)."""
    longest = len(prefix) - 1 + max(map(len, labels))
    both = torch.zeros(2, rows, min(longest + -longest % TOKEN_MULTIPLE, most), dtype=torch.long)
    both[1] = NO_TARGET
    for row, tokens in enumerate(labels):
        end = len(prefix) - 1 + len(tokens)
        both[0, row, :end] = torch.tensor(prefix + tokens[:-1])
        both[1, row, len(prefix) - 1 : end] = torch.tensor(tokens)
    return both


def encode_padded(encoder: WhisperEncoder, mels: torch.Tensor, frames: torch.Tensor, silence: Silence) -> torch.Tensor:
    """Of shape (rows, frames, width)."""
    hidden = activated(encoder.conv1, windows_of(mels, encoder.conv1)[:, :-2])
    hidden = activated(encoder.conv2, windows_of(hidden, encoder.conv2))
    hidden = hidden + encoder.embed_positions.weight[: hidden.shape[1]]
    hidden = functional.dropout(hidden, encoder.dropout, encoder.training)
    for layer, shared in zip(encoder.layers, silence[:-1], strict=True):
        hidden = layer(hidden, padding_bias(hidden, frames, shared), shared=shared)
    return encoder.layer_norm(hidden)


def teacher_force_padded(
    decoder: WhisperDecoder, ids: torch.Tensor, encoded: torch.Tensor, frames: torch.Tensor, shared: Shared | None
) -> torch.Tensor:
    """Of shape (rows, tokens, width). Padding comes last, where causal attention hides it."""
    hidden = decoder.embed_tokens(ids) + decoder.embed_positions.weight[: ids.shape[1]]
    hidden = functional.dropout(hidden, decoder.dropout, decoder.training)
    encoded, bias = encoded.to(working_type(encoded)), padding_bias(encoded, frames, shared)
    for layer in decoder.layers:
        hidden = layer(hidden, None, encoded, encoder_attention_mask=bias, shared=shared)
    return decoder.layer_norm(hidden)
