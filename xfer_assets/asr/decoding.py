"""Transcribing clips with any recogniser."""

from collections.abc import Sequence

from accelerate import Accelerator

from xfer_assets.asr.kernels import inference
from xfer_assets.asr.recogniser import Clip, Hypothesis, Recogniser
from xfer_assets.progress import progress_bar


def transcribe(recogniser: Recogniser, clips: Sequence[Clip], accelerator: Accelerator) -> list[Hypothesis]:
    """Greedy transcripts, in the order of the clips. Their reference texts are not looked at."""
    found = {}
    with (
        inference(recogniser.module, accelerator.device),
        accelerator.autocast(),
        progress_bar("decoding", len(clips), "clip") as bar,
    ):
        for index, hypothesis in recogniser.decode(clips):
            found[index] = hypothesis
            bar.update()
    return [found[index] for index in range(len(clips))]
