"""What similarity needs from a speech encoder."""

from pathlib import Path
from typing import NamedTuple, Protocol

import torch

from xfer_assets.asr.checkpoints import model_type
from xfer_assets.asr.recogniser import Clip
from xfer_assets.errors import XferError


class Encoded(NamedTuple):
    layers: list[torch.Tensor]
    """Each layer's states, of shape (frames, width), without padding. Layer 0 is the convolutional output."""
    log_posterior: torch.Tensor | None
    """Over `Encoder.languages`."""


class Encoder(Protocol):
    @property
    def module(self) -> torch.nn.Module: ...

    @property
    def languages(self) -> list[str]:
        """The model's own codes for the languages that it identifies, if it does."""

    def encode(self, clip: Clip) -> Encoded:
        """One clip at a time, so that no other clip or padding can affect it. Several threads may call it at once."""


def load_encoder(folder: Path) -> Encoder:
    from transformers.utils import logging

    logging.disable_progress_bar()
    match model_type(folder):
        case "whisper":
            from xfer_assets.similarity.whisper_encoder import WhisperEncoder

            return WhisperEncoder(folder)
        case "wav2vec2":
            from xfer_assets.similarity.wav2vec2_encoder import Wav2Vec2Encoder

            return Wav2Vec2Encoder(folder)
        case "speechbrain":
            from xfer_assets.similarity.ecapa_encoder import EcapaEncoder

            return EcapaEncoder(folder)
        case other:
            raise XferError(f"{folder} holds a {other} model. An encoder is a Whisper, wav2vec 2.0 or ECAPA model.")
