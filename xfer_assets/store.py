"""Everything under `XFER_HOME`. An artifact is a folder named for its fingerprint, and never changes."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import ReadWriteLock, Timeout

from xfer_assets.atomic import publish_folder, replacing
from xfer_assets.corpus.audio import AudioStore
from xfer_assets.digests import digest
from xfer_assets.errors import XferError
from xfer_assets.versions import installed_versions

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
MODEL_SETTINGS = "xfer.json"
"""In an exported model's folder."""

Json = dict[str, Any]


def require_known_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise XferError(f"{path} has format {version}, and this xfer reads up to {FORMAT_VERSION}. Upgrade xfer.")


def write_json(path: Path, content: Json) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps({"format_version": FORMAT_VERSION} | content, indent=1), encoding="utf-8")


def read_json(path: Path) -> Json | None:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError):
        return None
    require_known_format(content.pop("format_version"), path)
    return content


@dataclass(frozen=True)
class Artifact:
    folder: Path
    is_held: bool = False
    """A model that was trained before the latest data, and is still evaluated."""

    @property
    def fingerprint(self) -> str:
        return self.folder.name

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name}/{self.fingerprint}"

    @property
    def manifest(self) -> Json:
        manifest = read_json(self.folder / MANIFEST)
        if manifest is None:
            raise XferError(f"{self.folder} has lost its {MANIFEST}. Remove the folder, and it will be made again.")
        return manifest

    @property
    def facts(self) -> Json:
        """What the step that made it had to say: hours, rows, scores."""
        return self.manifest["facts"]

    @property
    def versions(self) -> Json:
        return self.manifest.get("versions", {})


class Store:
    def __init__(self, home: Path | None = None) -> None:
        self.home = (home or Path(os.environ.get("XFER_HOME") or ".xfer")).expanduser().resolve()
        self.audio = AudioStore(self.home / "audio", self.home / "cache" / "clips.sqlite")
        self.hub_notes = self.home / "hub"
        self.artifacts = self.home / "artifacts"
        self.locks = self.home / "locks"
        self.workspaces = self.home / "checkpoints"
        self.cache = self.home / "cache"
        self.digest_cache = self.cache / "digests.sqlite"
        self.clip_features = self.cache / "clip_features"

    def create(self) -> None:
        """The store holds copies of recordings, which a `git add .` must not pick up."""
        if not self.home.exists() or {path.name for path in self.home.iterdir()} <= {self.cache.name}:
            self.home.mkdir(parents=True, exist_ok=True)
            (self.home / ".gitignore").write_text("*\n")

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Held while something is made, so that `xfer clean` does not take it for a leftover."""
        self.create()
        with closing(ReadWriteLock(self.home / "lock.sqlite", is_singleton=False)) as lock, lock.read_lock():
            yield

    @contextmanager
    def alone(self) -> Iterator[None]:
        try:
            with closing(ReadWriteLock(self.home / "lock.sqlite", is_singleton=False)) as lock, lock.write_lock(1):
                yield
        except Timeout:
            raise XferError(f"A study is running in {self.home}. Try again when it has finished.") from None

    def workspace(self, fingerprint: str) -> Path:
        """For an artifact that is being built, a place that outlasts an interruption."""
        return self.workspaces / fingerprint

    def find(self, asset: str, fingerprint: str) -> Artifact | None:
        folder = self.artifacts / asset / fingerprint
        return Artifact(folder) if folder.is_dir() else None

    def publish(
        self, asset: str, fingerprint: str, recipe: Json, build: Callable[[Path], Json]
    ) -> tuple[Artifact, bool]:
        """The artifact, and whether this call had to build it."""

        def fill(folder: Path) -> None:
            write_json(folder / MANIFEST, {"recipe": recipe, "facts": build(folder), "versions": installed_versions()})

        folder = self.artifacts / asset / fingerprint
        was_built = publish_folder(folder, fill)
        shutil.rmtree(self.workspace(fingerprint), ignore_errors=True)
        return Artifact(folder), was_built

    def ledger_path(self, study: str, language: str, settings: Json) -> Path:
        """Other split settings start another ledger, and leave the old one to go back to."""
        return self.home / "studies" / study / "ledgers" / f"{language}-{digest(settings)[:8]}.parquet"

    def _note(self, study: str, kind: str, asset: str, partition: str | None) -> Path:
        return self.home / "studies" / study / kind / asset / f"{digest(partition)}.json"

    def record(self, study: str, asset: str, partition: str | None, content: Json) -> None:
        """Note what a partition was last materialized as, and keep the parents of what it was before."""
        if (old := self.recorded(study, asset, partition)) and old["fingerprint"] != content["fingerprint"]:
            write_json(self.home / "studies" / study / "lineage" / f"{old['fingerprint']}.json", old)
        write_json(self._note(study, "partitions", asset, partition), {"partition": partition} | content)
        self._note(study, "attempts", asset, partition).unlink(missing_ok=True)

    def recorded(self, study: str, asset: str, partition: str | None) -> Json | None:
        return read_json(self._note(study, "partitions", asset, partition))

    def lineage(self, study: str) -> Callable[[str], list[str]]:
        """For an artifact's name, those of the artifacts that it was made from."""
        present = {record["fingerprint"]: record for record in self.records(study)}

        def parents_of(name: str) -> list[str]:
            past = self.home / "studies" / study / "lineage" / f"{(fingerprint := name.partition('/')[2])}.json"
            return (present.get(fingerprint) or read_json(past) or {}).get("parents", [])

        return parents_of

    def note_attempts(self, study: str, asset: str, partition: str | None, content: Json) -> None:
        write_json(self._note(study, "attempts", asset, partition), content)

    def attempts(self, study: str, asset: str, partition: str | None) -> Json:
        """Since the partition was last materialized: how many there were at one fingerprint, and the last error."""
        return read_json(self._note(study, "attempts", asset, partition)) or {}

    def history(self, study: str) -> Path:
        return self.home / "studies" / study / "history"

    def snapshots(self, study: str) -> list[Path]:
        return sorted(self.history(study).glob("*.parquet"))

    def remember_study(self, study: str, path: Path) -> None:
        self.create()
        write_json(self.home / "studies" / study / "file.json", {"path": str(path.resolve())})

    def records(self, study: str) -> list[Json]:
        return list(filter(None, map(read_json, (self.home / "studies" / study).glob("partitions/*/*.json"))))

    def forget_study(self, study: str) -> None:
        """All but its ledgers and its history."""
        shutil.rmtree(self.home / "studies" / study / "partitions", ignore_errors=True)
        (self.home / "studies" / study / "file.json").unlink(missing_ok=True)

    def study_names(self) -> list[str]:
        return sorted(folder.name for folder in self.home.glob("studies/*/"))

    def study_file(self, study: str) -> Path | None:
        note = read_json(self.home / "studies" / study / "file.json")
        return Path(note["path"]) if note and Path(note["path"]).exists() else None

    def known_studies(self) -> list[Path]:
        """The study files that have been run here and still exist."""
        return list(dict.fromkeys(filter(None, map(self.study_file, self.study_names()))))
