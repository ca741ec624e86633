"""What new data calls for: the corpora that have changed and come to rest, and then their outdated descendants."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from xfer_assets.corpus.files import Folder
from xfer_assets.digests import digest, stamp_of
from xfer_assets.errors import XferError
from xfer_assets.steps.data import CorpusStep
from xfer_assets.steps.step import Step
from xfer_assets.store import Store
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.plan import Plan

MAX_ATTEMPTS = 3


def local_corpora(plan: Plan) -> list[CorpusStep]:
    return [step for step in plan.steps_to_run if isinstance(step, CorpusStep) and isinstance(step.origin, Path)]


def settled_stamp(corpus: CorpusStep, quiet_seconds: float) -> str | None:
    """A hash of its files' sizes and times. None while they are changing, or are out of reach."""
    assert isinstance(corpus.origin, Path)
    try:
        files = [*Folder(corpus.origin).every_file, *map(str, filter(None, [corpus.reading.exclude_file]))]
        statuses = {path: os.stat(path) for path in files if os.path.exists(path)}  # noqa: PTH110, PTH116
        # A folder's own time tells of a file that was removed.
        folders = {corpus.origin, *(Path(folder) for folder in {path.rpartition(os.sep)[0] for path in files})}
        newest = max(status.st_ctime for status in (*statuses.values(), *map(Path.stat, folders)))
    except (OSError, XferError):
        return None
    return (
        digest({path: stamp_of(status) for path, status in statuses.items()})
        if time.time() - newest >= quiet_seconds
        else None
    )


def _is_given_up(step: Step, freshness: Freshness) -> bool:
    attempts = freshness.attempts(step)
    return attempts.get("count", 0) >= MAX_ATTEMPTS and attempts["fingerprint"] == freshness.fingerprints.get(step)


def has_new_data(corpus: CorpusStep, plan: Plan, store: Store) -> bool:
    """A corpus that has never been read waits for a person to start the study."""
    freshness, is_outdated = Freshness(plan.study.name, store), True
    if not freshness.recorded(corpus):
        return False
    # One that cannot be read any more is tried, so that a failed run says why.
    with suppress(XferError):
        is_outdated = bool(freshness.status(corpus).reason)
    return is_outdated and not _is_given_up(corpus, freshness)


def next_steps(
    plan: Plan, store: Store, languages: Collection[str], running: Collection[str], tried: Collection[str]
) -> dict[str, Step]:
    """The outdated descendants of these languages' corpora that can be made now, by a key for this very work.

    `running` has the labels of what is under way, and `tried` the keys that were given before.
    """
    freshness, may_train = Freshness(plan.study.name, store), plan.study.new_data.action == "train"
    affected, busy, ready = set[Step](), set[Step](), {}
    for step in plan.steps_to_run:
        parents = step.input_steps
        if not affected.isdisjoint(parents) or (isinstance(step, CorpusStep) and step.language in languages):
            affected.add(step)
        if step.label in running or not busy.isdisjoint(parents):
            busy.add(step)
            continue
        with suppress(XferError):
            if isinstance(step, CorpusStep):
                freshness.require(step)
                continue
            status = freshness.status(step)
            key = digest([step.label, freshness.fingerprints.get(step), status.is_stored])
            is_allowed = may_train or status.is_stored or not step.trains
            if (
                step in affected
                and status.reason
                and not status.is_waiting
                and is_allowed
                and key not in tried
                and not _is_given_up(step, freshness)
            ):
                ready[key] = step
                busy.add(step)
    return ready
