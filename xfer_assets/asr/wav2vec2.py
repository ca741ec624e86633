"""wav2vec 2.0, XLSR-53 and XLS-R as a `Recogniser`."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional
from transformers import Wav2Vec2CTCTokenizer, Wav2Vec2ForCTC, Wav2Vec2Processor

from xfer_assets.asr.ctc import BLANK, SPACE, UNKNOWN, Ctc
from xfer_assets.asr.recogniser import Clip


class Wav2Vec2(Ctc):
    model_class, processor_class, head_name = Wav2Vec2ForCTC, Wav2Vec2Processor, "lm_head"

    def _finish_loading(self, missing: set[str]) -> None:
        # Fine-tuned checkpoints leave out the vector that stands for a masked frame, and loading does not set it.
        if "masked_spec_embed" in missing:
            torch.nn.init.uniform_(self.module.wav2vec2.masked_spec_embed)

    @property
    def _convolutions(self) -> torch.nn.ModuleList:
        return self.module.wav2vec2.feature_extractor.conv_layers

    @property
    def _blank(self) -> int:
        return self.module.config.pad_token_id

    def _frames_in(self, samples: int) -> int:
        return int(self.module._get_feat_extract_output_lengths(samples))

    def _project(self, clip: Clip) -> torch.Tensor:
        model, config = self.module.wav2vec2, self.module.config
        states, _ = model.feature_projection(self._convolved(clip))
        can_mask = states.shape[1] > config.mask_time_length * config.mask_time_min_masks
        return model._mask_hidden_states(states) if can_mask else states

    def _embed(self, clips: Sequence[Clip]) -> list[torch.Tensor]:
        encoder, config, parts = self.module.wav2vec2.encoder, self.module.config, list(map(self._project, clips))
        # The positional convolution runs once. Between clips it sees the zeros that it would have padded each with.
        gap = config.num_conv_pos_embeddings // 2
        states = torch.cat([functional.pad(part, (0, 0, 0, gap)) for part in parts], dim=1)
        states = states + encoder.pos_conv_embed(states)
        states = encoder.dropout(states if config.do_stable_layer_norm else encoder.layer_norm(states))
        return [part[:, :-gap] for part in states.split([part.shape[1] + gap for part in parts], dim=1)]

    def _encode(self, clips: Sequence[Clip]) -> Sequence[torch.Tensor]:
        model, config = self.module.wav2vec2, self.module.config
        hidden, frames = self._run_layers(model.encoder.layers, self._embed(clips), config.layerdrop)
        parts = (model.encoder.layer_norm(hidden) if config.do_stable_layer_norm else hidden).split(frames, dim=1)
        return [self.module.dropout(model.adapter(states) if model.adapter else states)[0] for states in parts]

    def _tokenizer_for(self, vocabulary: dict[str, int]) -> Any:
        """transformers always loads `|` as the word delimiter. Where `|` is a letter, it is told to write it."""
        space, bar = (" ", "|") if "|" in vocabulary else ("|", " ")
        with tempfile.TemporaryDirectory() as folder:
            tokens = {space if symbol == SPACE else symbol: row for symbol, row in vocabulary.items()}
            (file := Path(folder, "vocab.json")).write_text(json.dumps(tokens))
            return Wav2Vec2CTCTokenizer(
                file,
                bos_token=None,
                eos_token=None,
                unk_token=UNKNOWN,
                pad_token=BLANK,
                replace_word_delimiter_char=bar,
            )
