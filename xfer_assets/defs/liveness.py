"""Telling a run whose process was killed from one that is still going, on any machine that shares the store.

Each process holds a file lock for as long as it lives, and tags its runs with the lock's name.
"""

import os
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import BaseFileLock, FileLock, Timeout

from xfer_assets.store import Store

if TYPE_CHECKING:
    import dagster as dg

PROCESS_TAG = "xfer/process"


@cache
def _own_lock(folder: Path, _process: int) -> BaseFileLock:
    """By process id, so that a forked child takes a lock of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"{uuid.uuid4().hex}.lock", thread_local=False)
    lock.acquire()
    return lock


def process_name(store: Store) -> str:
    return Path(_own_lock(store.locks / "processes", os.getpid()).lock_file).stem


def sign_off(store: Store, all_succeeded: bool) -> None:
    """What failed a run may also have kept Dagster from recording that. The file then stays, as a killed process's."""
    lock = _own_lock(store.locks / "processes", os.getpid())
    lock.release()
    if all_succeeded:
        Path(lock.lock_file).unlink(missing_ok=True)
    _own_lock.cache_clear()


def claim_run(instance: "dg.DagsterInstance", run_id: str, store: Store) -> None:
    # With the run's id, because a retry inherits its parent's tags.
    instance.add_run_tags(run_id, {PROCESS_TAG: f"{process_name(store)} {run_id}"})


def ended_processes(store: Store) -> Iterator[Path]:
    for path in (store.locks / "processes").glob("*.lock"):
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            continue
        yield path


def fail_dead_runs(instance: "dg.DagsterInstance", store: Store) -> "list[dg.DagsterRun]":
    """Else they would hold their place in the pool, and their backfill would wait for ever."""
    import dagster as dg

    ended, dead = {path.stem: path for path in ended_processes(store)}, []
    unfinished = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished)) if ended else ():
        process, _, run_id = run.tags.get(PROCESS_TAG, "").partition(" ")
        if process in ended and run_id in ("", run.run_id):
            instance.report_run_failed(run, "Its process ended without finishing it.")
            dead.append(run)
    for path in ended.values():
        path.unlink(missing_ok=True)
    return dead
