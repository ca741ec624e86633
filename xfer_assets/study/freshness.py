"""Fingerprints decide what is out of date, and a step whose fingerprint is stored does no work."""

from dataclasses import dataclass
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


class Materialized(NamedTuple):
    artifact: Artifact
    was_built: bool


@dataclass
class Freshness:
    """One look at a study's state. Ask about parents before their children."""

    study_name: str
    store: Store

    def __post_init__(self) -> None:
        self.artifacts: dict[Step, Artifact] = {}
        """Of the steps seen so far, those that are stored for their present inputs."""
        self.fingerprints: dict[Step, str] = {}

    def _identify(self, step: Step) -> tuple[Work, str, Json]:
        """The step's work, its fingerprint, and the record that its materialization leaves."""
        work = step.work(self.artifacts, self.store)
        ingredients = {name: digest(value) for name, value in (work.recipe | {"code version": step.version}).items()}
        fingerprint = digest([step.kind, ingredients])
        self.fingerprints[step] = fingerprint
        parents = [self.artifacts[parent].name for parent in step.input_steps]
        return work, fingerprint, {"fingerprint": fingerprint, "ingredients": ingredients, "parents": parents}

    def recorded(self, step: Step) -> Json | None:
        return self.store.recorded(self.study_name, step.asset, step.partition)

    def status(self, step: Step) -> Status:
        self.artifacts.pop(step, None)
        recorded = self.recorded(step)
        if awaited := next((parent for parent in step.input_steps if parent not in self.artifacts), None):
            return Status(f"waits for {awaited.label}" if recorded else "is new", False)
        try:
            _, fingerprint, record = self._identify(step)
        except NotReady as obstacle:
            return Status(str(obstacle), False)
        if artifact := self.store.find(step.kind, fingerprint):
            self.artifacts[step] = artifact
            is_recorded = recorded is not None and all(recorded[key] == value for key, value in record.items())
            return Status(None if is_recorded else "is stored; only its lineage is updated", True)
        if recorded is None:
            return Status("is new", False)
        changed = [name for name, value in record["ingredients"].items() if recorded["ingredients"].get(name) != value]
        return Status(f"changed: {', '.join(changed)}" if changed else "was removed from the store", False)

    def require(self, step: Step) -> None:
        """A step builds only on ancestors that agree, or an old model could be tested on what it trained on."""
        if step in self.artifacts:
            return
        for parent in step.input_steps:
            self.require(parent)
        # Files that arrive during a run wait for the next one.
        recorded = self.recorded(step) if isinstance(step, CorpusStep) else None
        if recorded and (artifact := self.store.find(step.kind, recorded["fingerprint"])):
            self.artifacts[step] = artifact
        elif not (status := self.status(step)).is_stored:
            raise XferError(f"Materialize {step.label} first: it is outdated ({status.reason}).")

    def materialize(self, step: Step) -> Materialized:
        with self.store.shared():
            for parent in step.input_steps:
                self.require(parent)
            step.prepare(self.artifacts, self.store)
            work, fingerprint, record = self._identify(step)
            artifact, was_built = self.store.publish(step.kind, fingerprint, work.recipe, work.build)
            self.store.record(self.study_name, step.asset, step.partition, record)
        self.artifacts[step] = artifact
        return Materialized(artifact, was_built)
