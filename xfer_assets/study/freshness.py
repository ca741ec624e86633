"""Fingerprints decide what is out of date, and a step whose fingerprint is stored does no work."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from xfer_assets.digests import digest
from xfer_assets.errors import XferError
from xfer_assets.steps.data import CorpusStep
from xfer_assets.steps.step import NotReady, Step, Work
from xfer_assets.store import Artifact, Json, Store


class Status(NamedTuple):
    reason: str | None
    """Why the partition is outdated, or None if it is not."""
    is_stored: bool
    is_waiting: bool = False
    """It cannot be made until a parent has been."""


class Materialized(NamedTuple):
    artifact: Artifact
    was_built: bool
    upstream: list[tuple[Step, Artifact]]


@dataclass
class Freshness:
    """One look at a study's state. Ask about parents before their children."""

    study_name: str
    store: Store
    hold: bool = True
    """Whether a model that is outdated only by added data still serves its children."""

    def __post_init__(self) -> None:
        self.artifacts: dict[Step, Artifact] = {}
        """Of the steps seen so far, those that are stored for their present inputs, or are held."""
        self.fingerprints: dict[Step, str] = {}
        self._refusals: dict[Step, XferError] = {}

    def _identify(self, step: Step) -> tuple[Work, str, Json]:
        """The step's work, its fingerprint, and the record that its materialization leaves."""
        work = step.work(self.artifacts, self.store)
        ingredients = {name: digest(value) for name, value in (work.recipe | {"code version": step.version}).items()}
        self.fingerprints[step] = fingerprint = digest([step.kind, ingredients])
        parents = [self.artifacts[parent].name for parent in step.input_steps if parent in self.artifacts]
        return work, fingerprint, {"fingerprint": fingerprint, "ingredients": ingredients, "parents": parents}

    def recorded(self, step: Step) -> Json | None:
        return self.store.recorded(self.study_name, step.asset, step.partition)

    def worth_asking(self, steps: Iterable[Step]) -> list[Step]:
        """The status of a ranking that was never made would read data and models that no run has needed."""
        return [step for step in steps if step.area != "similarity" or self.recorded(step)]

    def attempts(self, step: Step) -> Json:
        return self.store.attempts(self.study_name, step.asset, step.partition)

    def _outdated(self, step: Step, record: Json, recorded: Json | None) -> str:
        if recorded is None:
            return "is new"
        changed = {
            name
            for name in record["ingredients"] | recorded["ingredients"]
            if recorded["ingredients"].get(name) != record["ingredients"].get(name)
        }
        old = self.store.find(step.kind, recorded["fingerprint"])
        if self.hold and old and step.can_hold(old, changed, self.artifacts):
            self.artifacts[step] = Artifact(old.folder, is_held=True)
        return f"changed: {', '.join(sorted(changed))}" if changed else "was removed from the store"

    def status(self, step: Step) -> Status:
        self.artifacts.pop(step, None)
        self.fingerprints.pop(step, None)
        recorded, absent = self.recorded(step), [parent for parent in step.input_steps if parent not in self.artifacts]
        waiting = f"waits for {absent[0].label}" if absent and recorded else "is new"
        if not set(absent) <= set(step.optional_parents):
            return Status(waiting, False, True)
        try:
            _, fingerprint, record = self._identify(step)
        except NotReady as obstacle:
            return Status(waiting, False, True) if absent else Status(str(obstacle), False)
        if not (artifact := self.store.find(step.kind, fingerprint)):
            return Status(waiting if absent else self._outdated(step, record, recorded), False)
        self.artifacts[step] = artifact
        is_recorded = recorded is not None and all(recorded[key] == value for key, value in record.items())
        is_recorded &= not (isinstance(step, CorpusStep) and self.attempts(step))
        return Status(None if is_recorded else "is stored; only its lineage is updated", True)

    def _require_parents(self, step: Step) -> None:
        optional = set(step.optional_parents)
        for parent in step.input_steps:
            try:
                self.require(parent)
            except XferError:
                if parent not in optional:
                    raise

    def require(self, step: Step) -> None:
        """A step builds only on ancestors that agree, or an old model could be tested on what it trained on."""
        if step in self.artifacts:
            return
        if step in self._refusals:
            raise self._refusals[step]
        try:
            self._require_parents(step)
            # Files that arrive during a run wait for the next one.
            if isinstance(step, CorpusStep) and (recorded := self.recorded(step)):
                if error := self.attempts(step).get("error"):
                    raise XferError(f"Materialize {step.label} first: it failed ({error})")
                if artifact := self.store.find(step.kind, recorded["fingerprint"]):
                    self.artifacts[step] = artifact
                    return
            status = self.status(step)
            if step not in self.artifacts:
                raise XferError(f"Materialize {step.label} first: it is outdated ({status.reason}).")
        except XferError as refusal:
            self._refusals[step] = refusal
            raise

    def _build(self, step: Step, work: Work, folder: Path) -> Json:
        # Counted beforehand, because a process that runs out of memory is given no last words.
        self._note_attempt(step, counts=True)
        if not step.uses_device:
            return work.build(folder)
        from xfer_assets.asr.lanes import claim_device

        with claim_device(self.store.locks):
            return work.build(folder)

    def _note_attempt(self, step: Step, counts: bool, error: str | None = None) -> None:
        before, fingerprint = self.attempts(step), self.fingerprints.get(step)
        count = before.get("count", 0) * (before.get("fingerprint") == fingerprint) + counts
        self.store.note_attempts(
            self.study_name, step.asset, step.partition, {"fingerprint": fingerprint, "count": count, "error": error}
        )

    def materialize(self, step: Step) -> Materialized:
        with self.store.shared():
            self._require_parents(step)
            try:
                step.prepare(self.artifacts, self.store)
                work, fingerprint, record = self._identify(step)
                artifact, was_built = self.store.publish(
                    step.kind, fingerprint, work.recipe, lambda folder: self._build(step, work, folder)
                )
            except Exception as error:
                # The disk may be what failed.
                with suppress(OSError):
                    self._note_attempt(step, counts=step not in self.fingerprints, error=str(error) or repr(error))
                raise
            self.store.record(self.study_name, step.asset, step.partition, record)
        self.artifacts[step] = artifact
        return Materialized(
            artifact, was_built, [(each, self.artifacts[each]) for each in step.input_steps if each in self.artifacts]
        )
