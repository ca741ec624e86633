"""Omnilingual ASR's CTC models as a `Recogniser`."""

from collections.abc import Sequence
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import OmniASRCTCProcessor, OmniASRForCTC, ParakeetTokenizer

from xfer_assets.asr.ctc import BLANK, SPACE, UNKNOWN, Ctc
from xfer_assets.asr.recogniser import Clip


class OmniAsr(Ctc):
    model_class, processor_class, head_name = OmniASRForCTC, OmniASRCTCProcessor, "ctc_head"

    @property
    def _convolutions(self) -> torch.nn.ModuleList:
        return self.module.model.audio_tower.subsampling.conv_layers

    @property
    def _blank(self) -> int:
        """In the published models this is not the padding token."""
        return self.module.config.blank_token_id

    def _frames_in(self, samples: int) -> int:
        return int(self.module._get_subsampling_output_length(samples))

    def _encode(self, clips: Sequence[Clip]) -> Sequence[torch.Tensor]:
        tower = self.module.model.audio_tower
        norm, project = tower.subsampling.layer_norm, tower.subsampling.projection
        embedded = [tower.encode_positions(project(norm(self._convolved(clip)))) for clip in clips]
        hidden, frames = self._run_layers(tower.layers, embedded, tower.layerdrop)
        return torch.dropout(tower.layer_norm(hidden), tower.hidden_dropout, tower.training)[0].split(frames)

    def _rebuild_head(self, symbols: list[str]) -> None:
        super()._rebuild_head(symbols)
        self.module.config.blank_token_id = symbols.index(BLANK)

    def _tokenizer_for(self, vocabulary: dict[str, int]) -> Any:
        characters = Tokenizer(models.BPE(vocabulary, merges=[], unk_token=UNKNOWN))
        characters.pre_tokenizer = pre_tokenizers.Metaspace(SPACE, prepend_scheme="never")
        characters.decoder = decoders.Metaspace(SPACE, prepend_scheme="never")
        return ParakeetTokenizer(tokenizer_object=characters, unk_token=UNKNOWN, pad_token=BLANK)
