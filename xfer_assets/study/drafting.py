"""A first study file, from a folder of corpora."""

import math
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import iso639
import yaml

from xfer_assets.corpus.entries import SPLIT_OF_NAME
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.formats import NotACorpus, recognise
from xfer_assets.corpus.listing import guess_seconds
from xfer_assets.corpus.media import SUFFIXES
from xfer_assets.errors import XferError, suggest
from xfer_assets.language_codes import three_letter_code
from xfer_assets.store import Json
from xfer_assets.study.reading import Reading
from xfer_assets.study.settings import Study

MAX_SOURCES, MAX_SOURCE_HOURS = 3, 5
# These look for files at any depth, so they would take a folder of languages for one corpus.
_DEEP_FORMATS = ("parquet", "nemo", "elan", "textgrid", "sidecar", "doreco")


def _as_name(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9_-]+", "-", plain).strip("-_")[:64] or "language"


def _code_in(name: str) -> str | None:
    """From `kin`, `rw`, `Kinyarwanda`, `as_in` or `lug_asr`."""
    first = re.split(r"[_-]", name.lower())[0]
    for find, key in (iso639.Language.from_name, name.title()), (iso639.Language.from_part3, three_letter_code(first)):
        try:
            return find(key).part3
        except iso639.LanguageNotFoundError:
            continue
    return None


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__")))


def _is_for(folder: Path, target: str) -> bool:
    return target.lower() == folder.name.lower() or three_letter_code(target.lower()) == _code_in(folder.name)


def _languages(folder: Path, reading: Reading, depth: int = 0) -> Iterator[tuple[Path, Json, float]]:
    """Each language's folder, its settings and roughly its hours."""
    for place in _subfolders(folder):
        # Such as `common-voice`, with a folder for each language.
        inner = [each for each in _subfolders(place) if _code_in(each.name) and each.name.lower() not in SPLIT_OF_NAME]
        try:
            format, entries = recognise(place, reading if Folder(place).ending_in(".eaf", ".textgrid") else Reading())
        except NotACorpus:
            format, entries = "", []
        if not depth and inner and not _code_in(place.name) and format in ("", *_DEEP_FORMATS):
            yield from _languages(place, reading, 1)
        elif entries:
            tier = {"tier": list(reading.tier)} if reading.tier and format in ("elan", "textgrid") else {}
            yield place, {"corpus": place} | tier, guess_seconds(entries) / 3600
        elif Folder(place).ending_in(*SUFFIXES):
            yield place, {"audio": place}, 0


def _experiment(source_hours: dict[str, float]) -> Json:
    experiment: Json = {"model": "openai/whisper-small"}
    if source_hours:
        experiment["sources"] = list(source_hours) if len(source_hours) <= MAX_SOURCES else {"top": MAX_SOURCES}
        # Equal hours make sources comparable. The margin is for held-out and rejected clips.
        hours = math.floor(100 * min(0.6 * min(source_hours.values()), MAX_SOURCE_HOURS)) / 100
        experiment["source_hours"] = [hours or "all"]
    return experiment | {"target_hours": [0, "all"], "seeds": [0, 1, 2] if source_hours else [0]}


def write_draft(folder: Path, target: str, reading: Reading, path: Path) -> Json:
    if path.exists():
        raise XferError(f"{path} exists already. Give another --output.")
    folder, names = folder.resolve(), []
    if any(_is_for(place, target) for top in _subfolders(folder) for place in (top, *_subfolders(top))):
        found = list(_languages(folder, reading))
    else:
        names = [
            place.name
            for place in _subfolders(folder)
            if _code_in(place.name) and place.name.lower() not in (*SPLIT_OF_NAME, "wav", "txt", "eaf")
        ]
        if len(names) > 1:
            raise XferError(f"No folder in {folder} is named for '{target}'. {suggest(target, names)}")
        recognise(folder, reading)
        found = [(folder, {"corpus": folder} | ({"tier": list(reading.tier)} if reading.tier else {}), 0)]
    own = min(
        (place for place, *_ in found),
        key=lambda place: (place.name.lower() != target.lower(), not _is_for(place, target)),
        default=None,
    )
    if not own or (own != folder and not _is_for(own, target)):
        raise XferError(f"The folder for '{target}' in {folder} holds no corpus. `xfer inspect` says what one needs.")
    languages, source_hours = Json(), {}
    for place, settings, hours in sorted(found, key=lambda each: each[0] != own):
        name, code = (target, _code_in(target)) if place == own else (_as_name(place.name), _code_in(place.name))
        while name.lower() in map(str.lower, languages):
            name += "-2"
        relative = {
            key: Path(os.path.relpath(value, path.resolve().parent)).as_posix()
            for key, value in settings.items()
            if isinstance(value, Path)
        }
        languages[name] = settings | relative | ({"code": code} if code and code != three_letter_code(name) else {})
        if place != own and "corpus" in settings:
            source_hours[name] = hours
    study: Json = {"name": _as_name(target), "target": target, "languages": languages}
    study |= {"similarity": {}} if len(languages) > 1 else {}
    study |= {"experiments": [_experiment(source_hours)]} if "corpus" in languages[target] else {}
    Study.model_validate(study)
    header = "# `xfer plan` says how long this will take. Without a GPU, begin with `model: openai/whisper-tiny`.\n"
    path.write_text(
        header + yaml.safe_dump(study, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120),
        encoding="utf-8",
    )
    return study
