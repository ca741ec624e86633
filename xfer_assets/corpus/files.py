"""Finding a corpus's files, whichever system they were named on."""

import os
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PureWindowsPath

from xfer_assets.corpus.entries import SPLIT_OF_NAME
from xfer_assets.corpus.media import SUFFIXES
from xfer_assets.errors import XferError

MAX_DEPTH, MAX_FILES = 8, 5_000_000


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def files_named(folder: Path, names: Iterable[str]) -> list[Path]:
    """The folder's files that have one of these names, in any letter case."""
    wanted = set(names)
    return sorted(folder / name for name in os.listdir(folder) if name.lower() in wanted)  # noqa: PTH208


class Folder:
    """A corpus's folder or, where the corpus is given as one file, that file's."""

    def __init__(self, corpus: Path) -> None:
        self.file = corpus if corpus.is_file() else None
        self.root = corpus.parent if self.file else corpus
        self._listings: dict[Path, dict[str, list[str]]] = {}

    @cached_property
    def _everything(self) -> list[tuple[str, str]]:
        """Each file's folder and name. Hidden ones are not the corpus's: one may be xfer's own store."""
        found: list[tuple[str, str]] = []
        for folder, subfolders, names in os.walk(self.root, followlinks=True):
            depth, real = len(Path(folder).relative_to(self.root).parts), Path(folder).resolve()
            # A link to a folder above would go round for ever.
            subfolders[:] = [
                name
                for name in subfolders
                if not name.startswith((".", "__MACOSX")) and not real.is_relative_to((real / name).resolve())
            ]
            if self.file and depth == 2:
                subfolders.clear()
            found += [(folder, name) for name in names if not name.startswith((".", "~$"))]
            if depth > MAX_DEPTH or len(found) > MAX_FILES:
                raise XferError(
                    f"{self.root} has over {MAX_DEPTH} levels or {MAX_FILES:,} files. Name the corpus's own folder."
                )
        return sorted(found)

    @property
    def every_file(self) -> list[str]:
        return [f"{folder}{os.sep}{name}" for folder, name in self._everything]

    def ending_in(self, *endings: str) -> list[Path]:
        """At any depth."""
        if self.file:
            return [self.file] if self.file.name.lower().endswith(endings) else []
        return [Path(folder, name) for folder, name in self._everything if name.lower().endswith(endings)]

    @cached_property
    def split_folders(self) -> list[Path]:
        return [] if self.file else [path for path in files_named(self.root, SPLIT_OF_NAME) if path.is_dir()]

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _names_in(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = {}
            for name in os.listdir(folder) if os.path.isdir(folder) else ():  # noqa: PTH112, PTH208
                self._listings[folder].setdefault(_folded(name), []).append(name)
        return self._listings[folder]

    def existing(self, path: Path) -> Path | None:
        """The path as the disk spells it, which may be in another letter case or Unicode form."""
        if os.path.exists(path):  # noqa: PTH110
            return path
        if len(path.parts) > 64 or path.parent == path or not (parent := self.existing(path.parent)):
            return None
        names = self._names_in(parent).get(_folded(path.name), [])
        return parent / names[0] if len(names) == 1 else None

    def beside(self, path: Path, suffixes: Iterable[str] = SUFFIXES) -> Path | None:
        """A file with the same name and one of these suffixes."""
        names = self._names_in(path.parent)
        found = (names.get(_folded(path.stem + suffix)) for suffix in suffixes)
        return next((path.with_name(name[0]) for name in found if name), None)

    @cached_property
    def _recordings(self) -> dict[str, list[Path]]:
        by_stem: dict[str, list[Path]] = {}
        for folder, name in self._everything:
            if name.lower().endswith(SUFFIXES):
                by_stem.setdefault(_folded(name.rpartition(".")[0]), []).append(Path(folder, name))
        return by_stem

    def recording_named(self, name: str, within: Path | None = None) -> Path | None:
        """By the last part of a stale path, if that leaves no doubt. It may have been converted since."""
        last = PureWindowsPath(name)
        found = self._recordings.get(_folded(last.stem if last.suffix.lower() in SUFFIXES else last.name), [])
        found = [path for path in found if path.is_relative_to(within or self.root)]
        found = [path for path in found if _folded(path.name) == _folded(last.name)] or found
        kinds = [path.suffix.lower() for path in found]
        return (
            min(found, key=lambda path: SUFFIXES.index(path.suffix.lower()))
            if len(set(kinds)) == len(found) > 0
            else None
        )

    def audio_listed(self, name: str, table: Path, from_above: bool = False) -> Path:
        """The audio that a table names. Recipes for Kaldi and its kin write paths from a folder above the table."""
        path = table.parent / name.replace("\\", "/")
        if found := self.existing(path):
            return found
        for folder in table.parents[1:4] if from_above else ():
            if found := self.existing(folder / name):
                return found
        written = PureWindowsPath(name)
        is_lost = bool(written.anchor) or len(written.parts) == 1
        return (is_lost and self.recording_named(name, table.parent)) or path
