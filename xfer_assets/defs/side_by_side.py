"""Building steps in waves: the first of each in this process, and the others in helpers that last the whole run."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, nullcontext, redirect_stderr
from functools import cached_property
from io import StringIO
from multiprocessing.connection import Connection
from pathlib import Path

from tqdm import tqdm

from xfer_assets.asr.lanes import Lane, cores_to_share, in_lane, lanes_that_fit
from xfer_assets.defs.launching import Attempt, Launcher
from xfer_assets.defs.liveness import sign_off
from xfer_assets.progress import report_progress
from xfer_assets.steps.step import Step
from xfer_assets.store import Store
from xfer_assets.study.plan import Plan
from xfer_assets.study.settings import Study
from xfer_assets.study.waves import Job, next_wave

_helpers_launcher: Launcher


def _start_helper(study: Study, home: Path, lifeline: Connection, collect_after: int) -> None:
    global _helpers_launcher

    def end_with_the_run() -> None:
        lifeline.poll(None)
        os._exit(0)

    threading.Thread(target=end_with_the_run, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(collect_after)
    # Its own lock is a semaphore, which that exit would leave behind.
    tqdm.set_lock(threading.RLock())
    _helpers_launcher = Launcher(Plan(study), Store(home))


def _help(label: str, lane: Lane) -> Attempt:
    (step,) = (step for step in _helpers_launcher.plan.steps if step.label == label)
    # Two processes cannot draw their bars on one terminal.
    with in_lane(lane), redirect_stderr(StringIO()):
        attempt = _helpers_launcher.attempt(step)
    sign_off(_helpers_launcher.store, not attempt.failure)
    return attempt


class SideBySide:
    def __init__(self, launcher: Launcher, peak_bytes: float, max_lanes: int | None, cleanup: ExitStack) -> None:
        self._launcher, self._cores, fit = launcher, cores_to_share(), lanes_that_fit(peak_bytes)
        self._max_lanes, self._cleanup = min(self._cores, fit, max_lanes or fit), cleanup

    @cached_property
    def _helpers(self) -> ProcessPoolExecutor:
        # However this process ends, its end of the pipe closes.
        lifeline, held = multiprocessing.Pipe(duplex=False)
        arguments = self._launcher.plan.study, self._launcher.store.home, lifeline, gc.get_threshold()[0]
        # A fork would hang once PyTorch has used its threads.
        pool = ProcessPoolExecutor(self._max_lanes - 1, multiprocessing.get_context("spawn"), _start_helper, arguments)
        self._cleanup.callback(pool.shutdown)
        self._cleanup.callback(held.close)
        return pool

    def _hand_over(self, step: Step, lane: Lane) -> "Future[Attempt] | None":
        try:
            return self._helpers.submit(_help, step.label, lane) if lane.place else None
        except BrokenProcessPool:
            return None

    def _finish(self, step: Step, lane: Lane, future: "Future[Attempt] | None") -> Attempt:
        if future and not isinstance(future.exception(), BrokenProcessPool):
            return future.result()
        if future:
            report_progress(f"{step.label} lost its process, perhaps for want of memory. Models now take turns.")
            self._launcher.fail_dead_runs()
            self._max_lanes = 1
        with in_lane(lane) if lane.lanes > 1 else nullcontext():
            return self._launcher.attempt(step)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Step, Attempt]]:
        while jobs:
            wave, width = next_wave(jobs, self._cores, self._max_lanes)
            lanes = {job.step: Lane(place, width, self._cores // width) for place, job in enumerate(wave)}
            futures = {step: self._hand_over(step, lane) for step, lane in lanes.items()}
            yield from ((step, self._finish(step, lane, futures[step])) for step, lane in lanes.items())
            jobs = [job for job in jobs if job.step not in lanes]
