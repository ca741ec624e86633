"""Time xfer's decoding beside batched transformers and, for Whisper, batched faster-whisper if it is installed.

MODEL is a folder that xfer tuned, or a CTC model. All are greedy and in fp32. Loading is not timed, and features are.
"""

import tempfile
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
import stock_recipe
import transformers as hf
from device import DEVICE
from measuring import (
    CORES,
    alone_option,
    corpora_argument,
    in_turn,
    rounds_option,
    sample_clips,
    share_of_rate,
    show,
    timed,
)

from xfer_assets.asr.architecture import read_architecture
from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.asr.decoding import transcribe
from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.asr.loading import load_recogniser
from xfer_assets.asr.recogniser import Clip, Weights
from xfer_assets.corpus import audio
from xfer_assets.stats.error_counts import cer, count_errors


def _scored(decode: Callable[[], list[str]], clips: Sequence[Clip]) -> dict:
    written, result = timed(decode)
    return result | {"cer": cer(count_errors([clip.text for clip in clips], written))}


def ours(folder: Path, clips: Sequence[Clip]) -> dict:
    accelerator, recogniser = accelerator_for("fp32"), load_recogniser(Weights(folder), "sw", "compact")
    recogniser.module.to(accelerator.device)
    result = _scored(lambda: [each.text for each in transcribe(recogniser, clips, accelerator)], clips)
    return result | {"% of rate": share_of_rate(folder, clips, "compact", 0, "fp32", result["seconds"])}


def transformers(folder: Path, clips: Sequence[Clip]) -> dict:
    kind = hf.AutoModelForSpeechSeq2Seq if read_architecture(folder).is_whisper else hf.AutoModelForCTC
    model, processor = kind.from_pretrained(folder).to(DEVICE), hf.AutoProcessor.from_pretrained(folder)
    return _scored(lambda: stock_recipe.decode(model, processor, clips), clips)


def faster_whisper(folder: Path, clips: Sequence[Clip], precision: str) -> dict:
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    with tempfile.TemporaryDirectory() as converted:
        TransformersConverter(str(folder), copy_files=["tokenizer.json"]).convert(converted, force=True)
        pipeline = BatchedInferencePipeline(WhisperModel(converted, compute_type=precision, cpu_threads=CORES))

    def decode() -> list[str]:
        """It batches the segments of one recording, so the clips are joined, in the order of their lengths."""
        order = sorted(clips, key=lambda clip: clip.duration)
        sounds = [audio.load(clip.audio) for clip in order]
        ends = np.cumsum([0, *map(len, sounds)]) / audio.SAMPLE_RATE
        segments, _ = pipeline.transcribe(
            np.concatenate(sounds),
            language="sw",
            beam_size=1,
            suppress_tokens=[],
            batch_size=stock_recipe.DECODING_BATCH,
            max_new_tokens=stock_recipe.token_budget(clips),
            clip_timestamps=[{"start": start, "end": end} for start, end in pairwise(ends)],
        )
        written = dict(zip(order, (segment.text for segment in segments), strict=True))
        return [written[clip] for clip in clips]

    return _scored(decode, clips)


@click.command(help=__doc__)
@click.argument("model")
@corpora_argument
@click.option("--clips", "count", default=40, help="From each corpus.")
@rounds_option
@alone_option
def main(model: str, corpora: tuple[Path, ...], count: int, rounds: int, alone: bool) -> None:
    folder = Path(model) if Path(model).is_dir() else fetch_model(model)
    for corpus in corpora:
        job = folder, sample_clips(corpus, count)
        contenders = {"xfer": (ours, *job)} | ({} if alone else {"transformers": (transformers, *job)})
        if read_architecture(folder).is_whisper and not alone and find_spec("faster_whisper"):
            contenders |= {f"faster-whisper {kind}": (faster_whisper, *job, kind) for kind in ("float32", "int8")}
        show(f"{len(job[1])} clips of {corpus.name}", in_turn(contenders, rounds))


if __name__ == "__main__":
    main()
