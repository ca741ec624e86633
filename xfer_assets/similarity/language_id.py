"""What a language identifier takes the target for."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from xfer_assets.language_codes import macrolanguage_of, members_of, three_letter_code


def _label_of(code: str, labels: Sequence[str]) -> str | None:
    """Identifiers mostly know a macrolanguage (`swa`) where a study names its member (`swh`), or the reverse."""
    return next((name for name in (code, macrolanguage_of(code), *members_of(code)) if name in labels), None)


def preselect(log_posteriors: np.ndarray, labels: Sequence[str], target: str, top: int, bottom: int) -> pd.DataFrame:
    """The identifier's languages by their mean posterior. The target itself, if known, is never selected."""
    codes = [three_letter_code(label) for label in labels]
    table = pd.DataFrame({"code": codes, "posterior": np.exp(log_posteriors.astype(float)).mean(axis=0)})
    table = table.sort_values(["posterior", "code"], ascending=[False, True], ignore_index=True)
    others = table.index[table["code"] != _label_of(target, codes)]
    table["selected"] = None
    table.loc[others[::-1][:bottom], "selected"] = "bottom"
    table.loc[others[:top], "selected"] = "top"
    return table


def posterior_of(code: str, preselection: pd.DataFrame) -> float:
    """NaN for a language that the identifier does not know."""
    posteriors = dict(zip(preselection["code"], preselection["posterior"], strict=True))
    return posteriors.get(_label_of(code, list(posteriors)), np.nan)
