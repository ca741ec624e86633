"""Whisper's encoder layers, and its language identification."""

import math
from pathlib import Path

from torch.nn import functional

from xfer_assets.asr.recogniser import Clip
from xfer_assets.asr.whisper import Whisper
from xfer_assets.asr.whisper_packing import teacher_force
from xfer_assets.similarity.encoder import Encoded, outputs_of
from xfer_assets.study.reading import WHISPER_SECONDS


class WhisperEncoder:
    def __init__(self, folder: Path) -> None:
        # The full window, since the model is untuned. The language token is never reached.
        self._whisper = Whisper(folder, "en", WHISPER_SECONDS)
        self.module = self._whisper.module
        self.languages, self._language_ids = list(self._whisper.language_ids), list(self._whisper.language_ids.values())

    def encode(self, clip: Clip) -> Encoded:
        model = self.module.model
        with outputs_of([model.encoder.conv2, *model.encoder.layers[:-1]]) as outputs:
            final, frames = self._whisper.encode([clip], self._whisper.silence())
        layers = [functional.gelu(outputs[0]).T, *(states[0] for states in outputs[1:]), final[0]]
        spoken = math.ceil(frames[0] * clip.duration / WHISPER_SECONDS)
        (start,) = teacher_force(model.decoder, [self._whisper.prefix[:1]], final, frames, None)
        # A product and a sum, which autocast leaves in fp32: in bf16 the logits would be rounded to eighths.
        logits = (self.module.proj_out.weight[self._language_ids] * start[0]).sum(dim=1)
        return Encoded([states[:spoken] for states in layers], logits.log_softmax(dim=0))
