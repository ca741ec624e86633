"""The rows in which every kind of similarity is reported."""

from collections.abc import Iterable, Mapping, Sequence, Sized

import numpy as np
import pandas as pd

from xfer_assets.schemas import Similarities
from xfer_assets.similarity.kinds import measure_name


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), np.finfo(np.float32).tiny)


def smaller_sample(samples: Iterable[Sized]) -> np.ndarray:
    """The support of every pair: the size of the smaller of its two samples."""
    sizes = [len(sample) for sample in samples]
    return np.minimum.outer(sizes, sizes)


def rows_of(
    kind: str,
    references: Sequence[str],
    languages: Sequence[str],
    columns: Mapping[str, np.ndarray],
    encoder: str | None = None,
    layer: int | None = None,
) -> pd.DataFrame:
    """One row for each pair. Each of `columns` is a references-by-languages matrix, or broadcasts to one."""
    pairs = pd.MultiIndex.from_product([references, languages], names=["reference", "language"]).to_frame(index=False)
    given = {
        name: np.broadcast_to(matrix, (len(references), len(languages))).ravel() for name, matrix in columns.items()
    }
    labels = {"measure": measure_name(kind, encoder, layer), "kind": kind, "encoder": encoder, "layer": layer}
    return pairs.assign(**labels, **({"low": np.nan, "high": np.nan, "chance_first": np.nan} | given))


def gather(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One table, in which a column has the same type whether or not a part uses it."""
    typed = [part.astype({"layer": "Int64", "encoder": object}) for part in parts if len(part)]
    return pd.concat(typed, ignore_index=True) if typed else Similarities.empty()
