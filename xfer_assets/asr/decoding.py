"""Transcribing clips with any recogniser."""

from collections.abc import Sequence

import torch
from accelerate import Accelerator

from xfer_assets.asr.recogniser import Clip, Hypothesis, Recogniser
from xfer_assets.progress import progress_bar


def transcribe(recogniser: Recogniser, clips: Sequence[Clip], accelerator: Accelerator) -> list[Hypothesis]:
    """Greedy transcripts, in the order of the clips. Their reference texts are not looked at."""
    recogniser.module.to(accelerator.device).eval()
    found = {}
    # Not `inference_mode`, under which autocast would convert the weights again at every step.
    with torch.no_grad(), accelerator.autocast(), progress_bar("decoding", len(clips), "clip") as bar:
        for index, hypothesis in recogniser.decode(clips):
            found[index] = hypothesis
            bar.update()
    return [found[index] for index in range(len(clips))]
