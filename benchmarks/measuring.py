"""What the benchmarks share: sample clips, a process for each contender, and the table of ratios."""

import math
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

import click
import pandas as pd
import psutil
import torch
from device import DEVICE

from xfer_assets.asr.architecture import read_architecture
from xfer_assets.asr.recogniser import Clip
from xfer_assets.corpus.formats import read_corpus
from xfer_assets.corpus.ingest import apply_filters, ingest
from xfer_assets.corpus.listing import list_content
from xfer_assets.steps.data import clips_of
from xfer_assets.store import Store
from xfer_assets.study.estimate import operations_for
from xfer_assets.study.reading import Filters

CORES = len(os.sched_getaffinity(0))
PRELOADED = ("xfer_assets.asr.whisper", "xfer_assets.asr.wav2vec2")
corpora_argument = click.argument("corpora", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
rounds_option = click.option(
    "--rounds", default=1, help="Run the contenders in turn this often, and keep each one's best."
)
alone_option = click.option("--alone", is_flag=True, help="Run only xfer, as for its memory on a larger input.")


def fastest_precision() -> str:
    """A peer in emulated bf16 would be far slower than it need be."""
    from xfer_assets.asr.hardware import resolve_precision

    return resolve_precision()


def sample_clips(corpus: Path, count: int) -> list[Clip]:
    """A seeded sample. Their 16 kHz copies are kept under XFER_HOME."""
    (store := Store()).create()
    utterances, _ = apply_filters(ingest(list_content(read_corpus(corpus)), store.audio)[0], Filters())
    return clips_of(utterances.sample(min(count, len(utterances)), random_state=0), store)


precision_option = click.option("--precision", type=click.Choice(["bf16", "fp32"]), default=fastest_precision)


def timed(work: Callable[[], object]) -> tuple[object, dict]:
    finish_queued = torch.get_device_module(DEVICE).synchronize
    finish_queued()
    began, outcome, _ = time.perf_counter(), work(), finish_queued()
    return outcome, {"seconds": time.perf_counter() - began}


def _with_memory(contender: Callable[..., dict], *arguments: object) -> dict:
    sys.stdout = sys.stderr
    result = contender(*arguments) | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}
    return result | ({"gpu_gb": torch.cuda.max_memory_reserved() / 1e9} if DEVICE == "cuda" else {})


def apart(contender: Callable[..., dict], *arguments: object) -> dict:
    """In a process of its own, so that none inherits another's warm kernels or memory."""
    multiprocessing.set_forkserver_preload(["__main__", *PRELOADED])
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_memory, contender, *arguments).result()


def run_command(command: list, **options: object) -> dict:
    """Its seconds, and the peak that its processes hold together. `ru_maxrss` would start from this one's."""
    began, peak, process = time.perf_counter(), 0, psutil.Popen(command, **options)
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(process.wait)
        while not wait([ended], timeout=0.25).done:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
    assert not ended.result()
    return {"seconds": time.perf_counter() - began, "peak_gb": peak / 1e9 or math.nan}


def in_turn(contenders: dict[str, tuple], rounds: int) -> dict[str, dict]:
    """Each one's fastest run. They take turns, because a shared machine's speed drifts."""
    runs = [{name: apart(*job) for name, job in contenders.items()} for _ in range(rounds)]
    return {name: min((run[name] for run in runs), key=itemgetter("seconds")) for name in contenders}


def share_of_rate(
    model: Path, clips: Sequence[Clip], window: object, backward: int, precision: str, seconds: float
) -> float:
    """Per cent of this machine's matrix-product rate, by the count of operations that `xfer plan` uses."""
    from xfer_assets.asr.hardware import operations_per_second

    size = read_architecture(model)
    operations = sum(clip.duration * operations_for(size, clip.duration, window, backward) for clip in clips)
    return 100 * operations / seconds / operations_per_second(precision, bool(backward))


def show(title: str, results: dict[str, dict]) -> None:
    table = pd.DataFrame(results).T
    table["ratio"] = table["seconds"] / results["xfer"]["seconds"]
    print(f"\n{title}\n{table.to_markdown(floatfmt='.2f')}", flush=True)
