"""wav2vec 2.0, XLSR-53 and XLS-R as a `Recogniser`."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import Wav2Vec2CTCTokenizer, Wav2Vec2ForCTC, Wav2Vec2Processor

from xfer_assets.asr.ctc import BLANK, SPACE, UNKNOWN, Ctc


class Wav2Vec2(Ctc):
    model_class, processor_class, head_name = Wav2Vec2ForCTC, Wav2Vec2Processor, "lm_head"

    def _finish_loading(self, missing: set[str]) -> None:
        # Fine-tuned checkpoints leave out the vector that stands for a masked frame, and loading does not set it.
        if "masked_spec_embed" in missing:
            torch.nn.init.uniform_(self.module.wav2vec2.masked_spec_embed)
        # Else it asks for the gradient of the sound itself.
        self.module.wav2vec2.feature_extractor._requires_grad = False

    @property
    def _convolutions(self) -> torch.nn.Module:
        return self.module.wav2vec2.feature_extractor

    @property
    def _blank(self) -> int:
        return self.module.config.pad_token_id

    def _frames_in(self, samples: int) -> int:
        return int(self.module._get_feat_extract_output_lengths(samples))

    def _embed(self, wave: torch.Tensor) -> torch.Tensor:
        model, config = self.module.wav2vec2, self.module.config
        states, _ = model.feature_projection(model.feature_extractor(wave).transpose(1, 2))
        if states.shape[1] > config.mask_time_length * config.mask_time_min_masks:
            states = model._mask_hidden_states(states)
        states = states + model.encoder.pos_conv_embed(states)
        return model.encoder.dropout(states if config.do_stable_layer_norm else model.encoder.layer_norm(states))

    def _encode(self, waves: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        model, config = self.module.wav2vec2, self.module.config
        hidden, frames = self._run_layers(model.encoder.layers, list(map(self._embed, waves)), config.layerdrop)
        clips = (model.encoder.layer_norm(hidden) if config.do_stable_layer_norm else hidden).split(frames, dim=1)
        return [self.module.dropout(model.adapter(states) if model.adapter else states)[0] for states in clips]

    def _tokenizer_for(self, vocabulary: dict[str, int]) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "vocab.json")).write_text(json.dumps(vocabulary))
            return Wav2Vec2CTCTokenizer(
                file, bos_token=None, eos_token=None, unk_token=UNKNOWN, pad_token=BLANK, word_delimiter_token=SPACE
            )
