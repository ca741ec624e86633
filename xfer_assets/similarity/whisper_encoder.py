"""Whisper's encoder layers, and its language identification."""

import math
from pathlib import Path
from typing import Any

import torch
from transformers.models.whisper.modeling_whisper import WhisperAttention

from xfer_assets.asr.architecture import FRAMES_PER_SECOND
from xfer_assets.asr.kernels import working_type
from xfer_assets.asr.recogniser import Clip
from xfer_assets.asr.whisper import Whisper
from xfer_assets.asr.whisper_packing import convolve, embed
from xfer_assets.corpus import audio
from xfer_assets.similarity.encoder import Encoded
from xfer_assets.study.reading import WHISPER_SECONDS

WINDOW_FRAMES = WHISPER_SECONDS * FRAMES_PER_SECOND
# After the sound: two frames that still hear it, one of pure silence, and the window's last.
CLOSING_FRAMES = 4


class _Listening(WhisperAttention):
    """Cross-attention for a few tokens. Its key and value weights are applied to those, and not to 1,500 frames."""

    def forward(self, hidden: torch.Tensor, key_value_states: Any, **_: Any) -> Any:
        by_head, (frames,) = (self.num_heads, self.head_dim), key_value_states
        queries = (self.q_proj(hidden[0]) * self.scaling).unflatten(1, by_head)
        probes = torch.einsum("thd,hdw->thw", queries, self.k_proj.weight.unflatten(0, by_head))
        heard = (probes.contiguous() @ frames.T).softmax(dim=-1) @ frames
        values = torch.einsum("thw,hdw->thd", heard, self.v_proj.weight.unflatten(0, by_head))
        return self.out_proj(values.flatten(1) + self.v_proj.bias)[None], None


class WhisperEncoder:
    def __init__(self, folder: Path) -> None:
        # The full window, since the model is untuned. The language token is never reached.
        self._whisper = Whisper(folder, "en", WHISPER_SECONDS)
        self.module = self._whisper.module
        self.languages, self._language_ids = list(self._whisper.language_ids), list(self._whisper.language_ids.values())
        for layer in self.module.model.decoder.layers:
            layer.encoder_attn.__class__ = _Listening

    def _convolve(self, clip: Clip, spoken: int) -> torch.Tensor:
        """The whole window's frames, of which the silent ones are all alike."""
        count = min(spoken + CLOSING_FRAMES, WINDOW_FRAMES)
        mel = self._whisper.features(audio.load(clip.audio), count / FRAMES_PER_SECOND)
        convolved = convolve(self.module.model.encoder, [mel], [count])
        return torch.cat([convolved[:-1], convolved[-2].expand(WINDOW_FRAMES - count, -1), convolved[-1:]])

    def encode(self, clip: Clip) -> Encoded:
        model, frames, spoken = self.module.model, [WINDOW_FRAMES], math.ceil(clip.duration * FRAMES_PER_SECOND)
        convolved = self._convolve(clip, spoken)
        hidden, layers = embed(model.encoder, convolved, frames), [convolved]
        for layer in model.encoder.layers:
            hidden = layer(hidden, None, frames=frames)
            layers.append(hidden[0])
        final = model.encoder.layer_norm(hidden)
        layers[-1] = final[0]
        start = torch.tensor([self._whisper.prefix[:1]], device=final.device)
        (decoded,) = model.decoder(start, None, final.to(working_type(final)), use_cache=False).last_hidden_state
        # A product and a sum, which autocast leaves in fp32: in bf16 the logits would be rounded to eighths.
        logits = (self.module.proj_out.weight[self._language_ids] * decoded).sum(dim=1)
        return Encoded([states[:spoken] for states in layers], logits.log_softmax(dim=0))
