"""Finding what no study needs, and removing it. Ledgers and Dagster's history are never touched."""

import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from xfer_assets.errors import XferError, suggest
from xfer_assets.parquet import read_table
from xfer_assets.store import Store
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan

# The tables that name stored audio.
_AUDIO_TABLES = {"corpus": "utterances", "speech_sample": "clips"}


class Leftover(NamedTuple):
    kind: str
    path: Path
    bytes: int


def _needed_by(study: str, store: Store) -> set[str]:
    """The fingerprints that its partitions have now, and those they were last materialized as."""
    try:
        plan = Plan(load_study(path)) if (path := store.study_file(study)) else None
        if plan and plan.study.name == study:
            freshness = Freshness(study, store)
            for step in plan.steps:
                # A ranking that was never made would read data and models that no run has needed.
                if step.area != "similarity" or freshness.recorded(step):
                    freshness.status(step)
            records = filter(None, map(freshness.recorded, plan.steps))
            return {*freshness.fingerprints.values(), *(record["fingerprint"] for record in records)}
    except XferError:
        pass
    # Its file or its data may be only out of reach, so it keeps all that it ever used.
    return {record["fingerprint"] for record in store.records(study)}


def _size(path: Path) -> int:
    files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names] or [path]
    return sum(file.lstat().st_size for file in files)


def _unneeded(store: Store, forget: Collection[str]) -> Iterator[tuple[str, Path]]:
    needed = set().union(*(_needed_by(study, store) for study in store.study_names() if study not in forget))
    kept, audio = set[str](), set[str]()
    for folder in sorted(store.artifacts.glob("*/[!.]*")):
        if folder.name not in needed:
            yield folder.parent.name, folder
            continue
        kept.add(folder.name)
        if table := _AUDIO_TABLES.get(folder.parent.name):
            audio.update(read_table(folder / f"{table}.parquet")["audio_id"])
    yield from (("checkpoint", path) for path in store.workspaces.glob("*") if path.name not in needed - kept)
    for kind, files in ("audio", store.audio.folder.glob("*/*")), ("clip features", store.clip_features.glob("*/*/*")):
        yield from ((kind, path) for path in files if path.name.split(".")[0] not in audio or path.suffix == ".partial")


def find_leftovers(store: Store, forget: Collection[str] = ()) -> list[Leftover]:
    for study in set(forget) - set(store.study_names()):
        raise XferError(f"No study named '{study}' has run in {store.home}. {suggest(study, store.study_names())}")
    return [Leftover(kind, path, _size(path)) for kind, path in _unneeded(store, forget)]


def describe_leftovers(leftovers: Collection[Leftover], store: Store) -> list[str]:
    """A line for each kind, and one for each model, since those take longest to make again."""
    lines = []
    for kind in dict.fromkeys(leftover.kind for leftover in leftovers):
        of_kind = [leftover for leftover in leftovers if leftover.kind == kind]
        lines.append(f"{kind}: {len(of_kind)} unneeded, {sum(each.bytes for each in of_kind) / 1e6:,.1f} MB")
        lines += [f"  {each.path.relative_to(store.home)}" for each in of_kind if kind == "model"]
    return lines or ["Everything in the store is needed."]


def remove_leftovers(shown: Collection[Leftover], store: Store, forget: Collection[str] = ()) -> list[Leftover]:
    """Of those that were shown, remove the ones that are still not needed."""
    with store.alone():
        still = {path for _, path in _unneeded(store, forget)}
        removed = [leftover for leftover in shown if leftover.path in still]
        for study in forget:
            store.forget_study(study)
        for _, path, _ in removed:
            if path.is_dir():
                # Renamed first, so that an interrupted removal leaves nothing that looks whole.
                shutil.rmtree(path.rename(path.with_name(f"{path.name}.removed")))
            else:
                path.unlink()
    return removed
