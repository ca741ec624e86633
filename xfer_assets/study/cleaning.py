"""Finding what no study needs, and removing it. Ledgers and Dagster's history are never touched."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from xfer_assets.errors import XferError, suggest
from xfer_assets.parquet import read_table
from xfer_assets.steps.data import CorpusStep
from xfer_assets.store import Store
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan

# The tables that name the audio that an artifact was made from, and the audio that it keeps in the store.
_HEARD_IN = {"corpus": "utterances", "model": "utterances", "transcripts": "transcripts"}
_AUDIO_TABLES = {"corpus": "utterances", "speech_sample": "clips"}


class Leftover(NamedTuple):
    kind: str
    path: Path
    bytes: int


def _present_audio(plan: Plan, store: Store, freshness: Freshness) -> set[str]:
    """What the study's corpora list now, and it does not exclude."""
    present = set[str]()
    for step in plan.steps:
        if isinstance(step, CorpusStep) and freshness.recorded(step):
            listing = step.listing(store)
            if (listing["reason"] == "missing_audio").mean() > 0.5:
                raise XferError(f"The audio of {step.language} is out of reach.")
            present.update(listing["audio_id"][listing["reason"] == ""])
    return present


def _withdrawal_test(study: str, present: set[str], store: Store) -> Callable[[str], bool]:
    parents_of = store.lineage(study)

    @cache
    def holds_withdrawn(name: str) -> bool:
        """Whether an artifact was made from a recording that has since been removed or excluded."""
        kind, parents = name.partition("/")[0], parents_of(name)
        if kind in _HEARD_IN:
            table = store.artifacts / name / f"{_HEARD_IN[kind]}.parquet"
            if not table.exists() or not present.issuperset(read_table(table, ["audio_id"])["audio_id"]):
                return True
            # It has said exactly which of its split's recordings it used.
            parents = [parent for parent in parents if parent.startswith("model/")]
        return any(map(holds_withdrawn, parents))

    return holds_withdrawn


def _needed_by(study: str, store: Store) -> tuple[set[str], set[str]]:
    """The fingerprints that its partitions have now or were last materialized as, and the audio that it lists."""
    with suppress(XferError):
        plan = Plan(load_study(path)) if (path := store.study_file(study)) else None
        if plan and plan.study.name == study:
            freshness = Freshness(study, store, hold=False)
            for step in freshness.worth_asking(plan.steps):
                freshness.status(step)
            present = _present_audio(plan, store, freshness)
            is_withdrawn = _withdrawal_test(study, present, store)
            recorded = {
                f"{step.kind}/{record['fingerprint']}" for step in plan.steps if (record := freshness.recorded(step))
            }
            kept = (name.partition("/")[2] for name in recorded if not is_withdrawn(name))
            return {*freshness.fingerprints.values(), *kept}, present
    # Its file or its data may be only out of reach, so it keeps all that it ever used.
    return {record["fingerprint"] for record in store.records(study)}, set()


def _size(path: Path) -> int:
    files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names] or [path]
    return sum(file.lstat().st_size for file in files)


def _unneeded(store: Store, forget: Collection[str]) -> Iterator[tuple[str, Path]]:
    needed, kept, audio = set[str](), set[str](), set[str]()
    for fingerprints, listed in (_needed_by(study, store) for study in store.study_names() if study not in forget):
        needed |= fingerprints
        audio |= listed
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
