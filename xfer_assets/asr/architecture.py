"""A model's family and size, known without loading it."""

import json
from pathlib import Path
from typing import NamedTuple

from xfer_assets.asr.checkpoints import find_model, model_type
from xfer_assets.errors import XferError

WHISPER_TOKENS = 51_865

# Of the encoder, in every family.
FRAMES_PER_SECOND = 50


class Architecture(NamedTuple):
    width: int
    encoder_layers: int
    decoder_layers: int = 0

    @property
    def is_whisper(self) -> bool:
        return self.decoder_layers > 0

    @property
    def encoder_weights(self) -> int:
        return 12 * self.encoder_layers * self.width**2

    @property
    def decoder_weights(self) -> int:
        return 16 * self.decoder_layers * self.width**2 + self.is_whisper * WHISPER_TOKENS * self.width


# So that a study can be costed before anything is downloaded.
_PUBLISHED = {
    "openai/whisper-tiny": Architecture(384, 4, 4),
    "openai/whisper-base": Architecture(512, 6, 6),
    "openai/whisper-small": Architecture(768, 12, 12),
    "openai/whisper-medium": Architecture(1024, 24, 24),
    "openai/whisper-large-v2": Architecture(1280, 32, 32),
    "openai/whisper-large-v3": Architecture(1280, 32, 32),
    "openai/whisper-large-v3-turbo": Architecture(1280, 32, 4),
    "facebook/wav2vec2-base-960h": Architecture(768, 12),
    "facebook/wav2vec2-large-xlsr-53": Architecture(1024, 24),
    "facebook/wav2vec2-xls-r-300m": Architecture(1024, 24),
    "hf-audio/omniasr-ctc-300m-v2": Architecture(1024, 24),
    "hf-audio/omniasr-ctc-7b-v2": Architecture(2048, 128),
}


def read_architecture(folder: Path) -> Architecture:
    if (family := model_type(folder)) not in ("whisper", "wav2vec2", "omniasr_ctc"):
        raise XferError(f"{folder} is a {family} model, and xfer fine-tunes Whisper, wav2vec 2.0 and OmniASR CTC.")
    config = json.loads((folder / "config.json").read_bytes())
    if family == "whisper":
        return Architecture(config["d_model"], config["encoder_layers"], config["decoder_layers"])
    config = config.get("audio_config", config)
    return Architecture(config["hidden_size"], config["num_hidden_layers"])


def architecture_of(model: str) -> Architecture | None:
    folder = find_model(model)
    return read_architecture(folder) if folder else _PUBLISHED.get(model)
