"""Sharing a machine: a job waits for a GPU that no other has, for the whole processor, or for one lane of it."""

import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import NamedTuple, TypeVar

import psutil
import torch
from accelerate.state import PartialState
from filelock import BaseFileLock, FileLock, Timeout

from xfer_assets.progress import report_progress

MAX_LANES = 8
# The rest is for the user's other programs, and for the error in our estimates.
SHARE_OF_MEMORY = 0.5
CONTROL_GROUPS, OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

Item = TypeVar("Item")


class Lane(NamedTuple):
    place: int
    lanes: int
    threads: int


_lane = ContextVar[Lane | None]("lane", default=None)


def cores_to_share() -> int:
    """A GPU takes one job at a time."""
    return torch.get_num_threads() if PartialState().device.type == "cpu" else 1


def _memory_limits() -> Iterator[int]:
    """A container or a Slurm job may have far less than its machine."""
    yield psutil.virtual_memory().total
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        own = Path(line.split(":", 2)[2].lstrip("/"))
        for group in own, *own.parents:
            for file in group / "memory.max", "memory" / group / "memory.limit_in_bytes":
                with suppress(OSError, ValueError):
                    yield int((CONTROL_GROUPS / file).read_text())


def lanes_that_fit(peak_bytes: float) -> int:
    return min(max(int(SHARE_OF_MEMORY * min(_memory_limits()) / peak_bytes), 1), MAX_LANES)


@contextmanager
def in_lane(lane: Lane) -> Iterator[None]:
    threads, token = torch.get_num_threads(), _lane.set(lane)
    torch.set_num_threads(lane.threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        _lane.reset(token)


def on_every_core(work: Callable[[Item], object], items: Sequence[Item], bytes_for_each: float) -> Iterator[object]:
    """Several items at a time, in threads that divide the cores. That is faster than all cores on one item."""
    cores = cores_to_share()
    if (lanes := min(cores, lanes_that_fit(bytes_for_each), len(items))) <= 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(lanes, initializer=torch.set_num_threads, initargs=(cores // lanes,))
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _acquire_any(locks: Path, names: list[str], held: ExitStack, on_waiting: Callable[[], None]) -> int:
    claims: list[BaseFileLock] = [FileLock(locks / f"{name}.lock") for name in names]
    for turn, claim in enumerate(cycle(claims)):
        if turn == len(claims):
            on_waiting()
        with suppress(Timeout):
            held.enter_context(claim.acquire(timeout=0.2 * (turn >= len(claims))))
            break
    return claims.index(claim)


@contextmanager
def claim_device(locks: Path) -> Iterator[None]:
    """The system frees a file lock when its process is killed, which it cannot do for a slot in Dagster's pool."""
    gpus = [str(torch.cuda.get_device_properties(index).uuid) for index in range(torch.cuda.device_count())]
    locks.mkdir(parents=True, exist_ok=True)
    say_once = cache(lambda: report_progress("Waiting for another job to finish with the device."))
    with ExitStack() as held:
        if gpus:
            torch.cuda.set_device(_acquire_any(locks, gpus, held, say_once))
            # The next job may be another process's.
            held.callback(torch.cuda.empty_cache)
        else:
            place, lanes, _ = _lane.get() or (0, 1, 0)
            # Always in rising order, so that no two jobs wait for each other.
            for part in range(place, MAX_LANES, lanes):
                _acquire_any(locks, [f"{platform.node() or 'cpu'}-{part}"], held, say_once)
        yield
