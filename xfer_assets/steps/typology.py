"""Each language's attested features, and the similarity between them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pandas as pd

from xfer_assets import schemas
from xfer_assets.digests import digest, file_digests
from xfer_assets.errors import XferError
from xfer_assets.language_codes import three_letter_code
from xfer_assets.parquet import write_table
from xfer_assets.similarity import typology, uriel
from xfer_assets.similarity.cldf import CldfSource, dataset_files
from xfer_assets.similarity.kinds import DIMENSIONS
from xfer_assets.similarity.measures import rows_of
from xfer_assets.similarity.phonemes import uriel_inventory
from xfer_assets.steps.data import StudyStep
from xfer_assets.steps.similarity import SimilarityStep
from xfer_assets.steps.step import Inputs, Step, Work, table_of
from xfer_assets.store import Json, Store
from xfer_assets.study.settings import Databases

BASELINES = {"genealogical": ("lineage", typology.genealogical), "geographic": ("location", typology.geographic)}
COMPARISONS = (*DIMENSIONS, "typology", *BASELINES)


@lru_cache(maxsize=len(DIMENSIONS))
def _cldf(path: Path, dimension: str, _content: str) -> CldfSource:
    return CldfSource(path, dimension)


@dataclass(frozen=True)
class FeaturesStep(Step):
    """A language's attested syntax, phoneme and grammar features, its family tree and its location."""

    study: StudyStep
    language: str
    code: str
    glottocode: str | None
    phonemes: tuple[str, ...]
    databases: Databases
    kind, area, table = "typological_features", "similarity", ("features", schemas.Features)

    @property
    def parents(self) -> tuple[Step, ...]:
        return (self.study,)

    def work(self, inputs: Inputs, store: Store) -> Work:
        paths = {dimension: path for dimension, path in self.databases if path}
        contents = {
            dimension: digest(list(file_digests(dataset_files(path), store.digest_cache).values()))
            for dimension, path in paths.items()
        }

        def build(folder: Path) -> Json:
            sources = uriel.SOURCES | {name: _cldf(path, name, contents[name]) for name, path in paths.items()}
            code, rows, facts = three_letter_code(self.code), [], Json()
            for dimension, source in sources.items():
                features, origin = typology.look_up(source, code, self.glottocode, uriel.glottocode_of)
                if dimension == "inventory" and self.phonemes:
                    from_list = source.inventory if isinstance(source, CldfSource) else uriel_inventory
                    (features, unmatched), origin = from_list(self.phonemes), "its phoneme list"
                    if len(unmatched) == len(self.phonemes):
                        raise XferError(f"The database knows none of {self.language}'s phonemes. Write them in IPA.")
                    facts["phonemes_without_a_feature"] = " ".join(unmatched)
                rows += [(dimension, name, value, origin) for name, value in features.items()]
                facts[dimension] = f"{len(features)} features, from {origin}" if features else "unknown"
            if self.glottocode and not uriel.is_glottocode(self.glottocode) and not paths:
                raise XferError(f"'{self.glottocode}' is not a glottocode that the installed Glottolog data has.")
            table = pd.DataFrame(rows, columns=["dimension", "feature", "value", "origin"])
            write_table(table, schemas.Features, folder / "features.parquet")
            return facts

        language = {"code": self.code, "glottocode": self.glottocode, "phonemes": self.phonemes}
        return Work(language | {"databases": uriel.versions() | contents}, build)

    def features(self, inputs: Inputs, *dimensions: str) -> typology.Features:
        """Across several dimensions, a name includes its dimension, because the databases share names."""
        table = table_of(inputs[self], "features")
        table = table[table["dimension"].isin(dimensions)]
        names = table["feature"] if len(dimensions) == 1 else table["dimension"] + " " + table["feature"]
        return dict(zip(names, table["value"], strict=True))


@dataclass(frozen=True)
class TypologicalSimilarityStep(SimilarityStep):
    """Similarity of every pair of languages in syntax, phonemes, grammar, all three, descent or location."""

    members: tuple[FeaturesStep, ...]
    comparison: str
    kind = "typological_similarity"

    def settings(self) -> Json:
        return {"comparison": self.comparison}

    def measure(self, inputs: Inputs, store: Store) -> list[pd.DataFrame]:
        def features(*dimensions: str) -> list[typology.Features]:
            return [member.features(inputs, *dimensions) for member in self.members]

        if self.comparison in BASELINES:
            dimension, compare = BASELINES[self.comparison]
            score, support = typology.all_pairs(features(dimension), compare)
            scores = {self.comparison: score}
        else:
            dimensions = DIMENSIONS if self.comparison == "typology" else (self.comparison,)
            cosine, hamming, support = typology.all_pairs(features(*dimensions), typology.compare)
            scores = {f"{self.comparison}_cosine": cosine, f"{self.comparison}_hamming": hamming}
        names = self.languages
        return [rows_of(kind, names, names, {"score": score, "support": support}) for kind, score in scores.items()]
