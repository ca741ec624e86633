"""CLDF releases of WALS, Grambank and PHOIBLE, or any other StructureDataset."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from xfer_assets.errors import XferError
from xfer_assets.similarity.phonemes import as_ipa
from xfer_assets.similarity.typology import ABSENT, PRESENT, Features

# The other chapters are on phonology, the lexicon, sign languages and writing.
WALS_MORPHOSYNTAX = {*range(20, 129), 143, 144}
_WALS_FEATURE = re.compile(r"(\d+)[A-Z]")
_TABLES = ("LanguageTable", "ValueTable")


def _open(path: Path) -> tuple[Any, list[Path]]:
    """The dataset and the files that xfer reads, from its metadata file or a release's folder."""
    from pycldf import Dataset

    found = [path] if path.is_file() else sorted([*path.glob("*-metadata.json"), *path.glob("cldf/*-metadata.json")])
    if len(found) != 1:
        raise XferError(f"Expected one CLDF metadata file (*-metadata.json) at {path}, and found {len(found)}.")
    try:
        dataset = Dataset.from_metadata(found[0])
        tables = [found[0].parent / str(dataset[name].url) for name in _TABLES]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise XferError(f"{found[0]} is not a CLDF dataset with languages and values: {error}") from error
    # pycldf also reads a table from a zip file beside it. It would fetch a URL, which this refuses.
    files = [next((file for file in (table, Path(f"{table}.zip")) if file.is_file()), None) for table in tables]
    if None in files:
        raise XferError(f"{found[0]} names a table that is not beside it: {tables[files.index(None)].name}.")
    return dataset, [found[0], *filter(None, files)]


def dataset_files(path: Path) -> list[Path]:
    return _open(path)[1]


class CldfSource:
    def __init__(self, path: Path, dimension: str) -> None:
        dataset, _ = _open(path)
        self._is_inventory = dimension == "inventory"
        self._values: dict[str, dict[str, str]] = defaultdict(dict)
        self._entries: dict[str, list[str]] = defaultdict(list)
        codes = [term for term in ("glottocode", "iso639P3code") if ("LanguageTable", term) in dataset]
        try:
            for language in dataset.iter_rows("LanguageTable", "id", *codes):
                for code in {language["id"] if not codes else None, *(language[term] for term in codes)} - {None}:
                    self._entries[code].append(language["id"])
            for row in dataset.iter_rows("ValueTable", "languageReference", "parameterReference", "value"):
                if row["value"] not in (None, "", "?"):
                    self._values[row["languageReference"]][row["parameterReference"]] = str(row["value"])
        except (ValueError, KeyError) as error:
            raise XferError(f"Cannot read the CLDF dataset at {path}: {error}") from error
        names = {name for values in self._values.values() for name in values}
        if dimension == "syntax" and all(map(_WALS_FEATURE.fullmatch, names)):
            names = {name for name in names if int(name[:-1]) in WALS_MORPHOSYNTAX}
        self._names = names

    @cached_property
    def _segments(self) -> set[str]:
        return set(map(as_ipa, {value for values in self._values.values() for value in values.values()}))

    def inventory(self, phonemes: Sequence[str]) -> tuple[Features, list[str]]:
        """Every segment of the dataset, present or absent, and the phonemes that it never uses."""
        own = {as_ipa(phoneme) for phoneme in phonemes}
        features = {segment: PRESENT if segment in own else ABSENT for segment in sorted(self._segments)}
        return features, [phoneme for phoneme in phonemes if as_ipa(phoneme) not in self._segments]

    def features(self, code: str, glottocode: str | None) -> Features:
        """Of several entries for a language, the fullest. An inventory has the segments of them all."""
        entries = [self._values[entry] for entry in self._entries.get(glottocode or "") or self._entries.get(code, [])]
        if self._is_inventory:
            phonemes = [value for values in entries for value in values.values()]
            return self.inventory(phonemes)[0] if phonemes else {}
        return {name: value for name, value in max(entries, key=len, default={}).items() if name in self._names}
