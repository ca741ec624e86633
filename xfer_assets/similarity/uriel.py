"""The default typological data, read from the files that lang2vec and urielplus install.

Their own code is not used: lang2vec's no longer imports, and urielplus's imputes missing values.
"""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd

from xfer_assets.similarity.typology import ABSENT, PRESENT, Features, Source

MISSING = -1


def _installed(package: str, name: str) -> Path:
    return Path(str(distribution(package).locate_file(f"{package}/{name}")))


@cache
def versions() -> dict[str, str]:
    return {package: distribution(package).version for package in ("lang2vec", "urielplus", "python-iso639")}


@cache
def _table(name: str) -> pd.DataFrame:
    # `nan` is Min Nan Chinese.
    path = _installed("urielplus", f"database/urielplus_csvs/{name}.csv")
    table = pd.read_csv(path, index_col=0, dtype=str, keep_default_na=False)
    return table[~table.index.duplicated()]


@cache
def _uriel() -> pd.DataFrame:
    """A feature is present if any source says so."""
    with np.load(_installed("lang2vec", "data/features.npz")) as file:
        return pd.DataFrame(file["data"].max(axis=2), index=file["langs"], columns=file["feats"])


def inventory_features() -> list[str]:
    return [name for name in _uriel().columns if name.startswith("INV_")]


def glottocode_of(code: str) -> str | None:
    return _table("uriel_glottocode_map")["glottocode"].get(code) or None


def is_glottocode(glottocode: str) -> bool:
    return glottocode in _table("lang_fam_geo").index


def _binary(table: pd.DataFrame, key: str | None, prefix: str = "") -> Features:
    values = table.loc[key].astype(float).to_dict() if key in table.index else {}
    attested = {str(name): value for name, value in values.items() if value != MISSING}
    return {name: PRESENT if value else ABSENT for name, value in attested.items() if name.startswith(prefix)}


@dataclass
class _Uriel:
    prefix: str

    def features(self, code: str, glottocode: str | None) -> Features:
        """URIEL goes by ISO code, so a glottocode is turned back into one where it has one."""
        glottocodes = _table("uriel_glottocode_map")["glottocode"]
        if glottocode and glottocode != glottocode_of(code):
            code = next(iter(glottocodes.index[glottocodes == glottocode]), code)
        return _binary(_uriel(), code, self.prefix)


class _Grambank:
    def features(self, code: str, glottocode: str | None) -> Features:
        return _binary(_table("grambank_data"), glottocode)


class _Lineage:
    def features(self, code: str, glottocode: str | None) -> Features:
        if not glottocode or not is_glottocode(glottocode):
            return {}
        ancestors, name = (_table("lang_fam_geo")[column][glottocode] for column in ("lineage", "language_name"))
        branches = [*filter(None, ancestors.split(", ")), name]
        return dict.fromkeys(accumulate(branches, "{} > {}".format), PRESENT)


class _Location:
    def features(self, code: str, glottocode: str | None) -> Features:
        places = _table("lang_fam_geo")
        place = {axis: places[axis].get(glottocode, "") for axis in ("latitude", "longitude")}
        return place if all(place.values()) else {}


SOURCES: dict[str, Source] = {
    "syntax": _Uriel("S_"),
    "inventory": _Uriel("INV_"),
    "grammar": _Grambank(),
    "lineage": _Lineage(),
    "location": _Location(),
}
