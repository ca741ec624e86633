"""Whisper's encoder layers, and its language identification."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import torch

from xfer_assets.asr.architecture import FRAMES_PER_SECOND
from xfer_assets.asr.kernels import forwards_replaced
from xfer_assets.asr.recogniser import Clip
from xfer_assets.asr.whisper import Whisper
from xfer_assets.asr.whisper_packing import convolve, embed, teacher_force
from xfer_assets.corpus import audio
from xfer_assets.similarity.encoder import Encoded
from xfer_assets.study.reading import WHISPER_SECONDS


def _listen(
    attention: Any, hidden: torch.Tensor, key_value_states: torch.Tensor, **_: Any
) -> tuple[torch.Tensor, None]:
    """Cross-attention for a few tokens. Its key and value weights are applied to those, and not to 1,500 frames."""
    by_head, (frames,) = (attention.num_heads, attention.head_dim), key_value_states
    queries = (attention.q_proj(hidden[0]) * attention.scaling).unflatten(1, by_head)
    probes = torch.einsum("thd,hdw->thw", queries, attention.k_proj.weight.unflatten(0, by_head))
    heard = (probes.contiguous() @ frames.T).softmax(dim=-1) @ frames
    values = torch.einsum("thw,hdw->thd", heard, attention.v_proj.weight.unflatten(0, by_head))
    return attention.out_proj(values.flatten(1) + attention.v_proj.bias)[None], None


class WhisperEncoder:
    def __init__(self, folder: Path) -> None:
        # The full window, since the model is untuned. The language token is never reached.
        self._whisper = Whisper(folder, "en", WHISPER_SECONDS)
        self.module = self._whisper.module
        self.languages, self._language_ids = list(self._whisper.language_ids), list(self._whisper.language_ids.values())

    def encode(self, clip: Clip) -> Encoded:
        whisper, model = self._whisper, self.module.model
        frames = [WHISPER_SECONDS * FRAMES_PER_SECOND]
        convolved = convolve(model.encoder, [whisper.features(audio.load(clip.audio), WHISPER_SECONDS)], frames)
        hidden, layers = embed(model.encoder, convolved, frames), [convolved]
        for layer in model.encoder.layers:
            hidden = layer(hidden, None, frames=frames)
            layers.append(hidden[0])
        final = model.encoder.layer_norm(hidden)
        layers[-1], spoken = final[0], math.ceil(clip.duration * FRAMES_PER_SECOND)
        listening = {layer.encoder_attn: partial(_listen, layer.encoder_attn) for layer in model.decoder.layers}
        with forwards_replaced(listening):
            (start,) = teacher_force(model.decoder, [whisper.prefix[:1]], final, frames, None)
        # A product and a sum, which autocast leaves in fp32: in bf16 the logits would be rounded to eighths.
        logits = (self.module.proj_out.weight[self._language_ids] * start[0]).sum(dim=1)
        return Encoded([states[:spoken] for states in layers], logits.log_softmax(dim=0))
