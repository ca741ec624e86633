"""Similarity from speech and from text."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xfer_assets import schemas
from xfer_assets.errors import XferError
from xfer_assets.language_codes import three_letter_code
from xfer_assets.parquet import write_table
from xfer_assets.similarity.clip_features import LOG_POSTERIOR
from xfer_assets.similarity.language_id import posterior_of, preselect
from xfer_assets.similarity.measures import gather, rows_of, smaller_sample
from xfer_assets.similarity.ranking import at_last_layer
from xfer_assets.steps.samples import EmbeddingsStep, SentenceEmbeddingsStep, TextSampleStep
from xfer_assets.steps.step import FIGURES, Inputs, Step, Work, table_of
from xfer_assets.store import Json, Store
from xfer_assets.study.settings import Preselect


@dataclass(frozen=True)
class SimilarityStep(Step):
    """Compares its members, each of which has a `language`."""

    members: tuple[Any, ...]
    area, table = "similarity", ("similarities", schemas.Similarities)

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.members

    @property
    def languages(self) -> list[str]:
        return [member.language for member in self.members]

    def settings(self) -> Json:
        return {}

    @abstractmethod
    def measure(self, inputs: Inputs, store: Store) -> list[pd.DataFrame]: ...

    def draw(self, similarities: pd.DataFrame, folder: Path) -> None:
        from xfer_assets.report.figures import heat_map

        scored = at_last_layer(similarities).groupby("measure").filter(lambda rows: rows["score"].count() > 1)
        for _, rows in scored.groupby("measure"):
            heat_map(rows).savefig(folder / f"{rows['kind'].iloc[0]}.png")

    def work(self, inputs: Inputs, store: Store) -> Work:
        def build(folder: Path) -> Json:
            similarities = gather(self.measure(inputs, store))
            write_table(similarities, schemas.Similarities, folder / "similarities.parquet")
            (folder / FIGURES).mkdir()
            if similarities["language"].nunique() > 1:
                self.draw(similarities, folder / FIGURES)
            return {"measures": similarities["measure"].nunique()}

        members = [[member.language, inputs[member].fingerprint] for member in self.members]
        return Work({"languages": members} | self.settings(), build)


@dataclass(frozen=True)
class EncoderSimilarityStep(SimilarityStep):
    members: tuple[EmbeddingsStep, ...]
    encoder_name: str
    seed: int

    def settings(self) -> Json:
        return {"encoder": self.encoder_name, "seed": self.seed}


@dataclass(frozen=True)
class AcousticSimilarityStep(EncoderSimilarityStep):
    """Mean cosine between every two languages' utterances at each layer, raw and centred, with intervals."""

    targets: tuple[str, ...]
    kind = "acoustic_similarity"

    def settings(self) -> Json:
        return super().settings() | {"targets": self.targets}

    def measure(self, inputs: Inputs, store: Store) -> list[pd.DataFrame]:
        from xfer_assets.similarity.acoustic import Resampler, mean_cosines, posterior_profiles

        names, rows = self.languages, []
        voices = {member.language: member.voices(inputs) for member in self.members}
        resamplers = {name: Resampler(of, self.seed) for name, of in voices.items()}
        support, facts = {"support": smaller_sample(voices.values())}, inputs[self.members[0]].facts
        for layer in range(facts["layers"]):
            embeddings = {member.language: member.layer(inputs, layer) for member in self.members}
            for kind, centred in (("acoustic_cosine", False), ("acoustic_centred", True)):
                scores = mean_cosines(embeddings, resamplers, centred) | support
                rows.append(rows_of(kind, names, names, scores, self.encoder_name, layer))
        if facts["identifies"]:
            posteriors = {member.language: member.column(inputs, LOG_POSTERIOR) for member in self.members}
            scores = posterior_profiles(posteriors, resamplers) | support
            rows.append(rows_of("language_id_profile", names, names, scores, self.encoder_name))
        return rows

    def draw(self, similarities: pd.DataFrame, folder: Path) -> None:
        from xfer_assets.report.figures import layer_curves

        super().draw(similarities, folder)
        for kind, rows in similarities.dropna(subset="layer").groupby("kind"):
            for target in set(self.targets) & set(self.languages):
                layer_curves(rows, target).savefig(folder / f"{kind}_to_{target}_by_layer.png")


@dataclass(frozen=True)
class TokenSimilarityStep(EncoderSimilarityStep):
    """How alike each language's use of the target's acoustic tokens is, as published and normalised by voice."""

    target: str
    kind = "token_similarity"

    def settings(self) -> Json:
        return super().settings() | {"target": self.target}

    def measure(self, inputs: Inputs, store: Store) -> list[pd.DataFrame]:
        from xfer_assets.similarity.token_distribution import as_published, by_voice, token_similarities

        target, rows = self.members[self.languages.index(self.target)], []
        clips = np.array([member.sample_with_frames(inputs)["has_frames"].sum() for member in self.members])
        support = np.minimum(clips, clips[self.languages.index(self.target)])
        for kind, prepare in (("token_distribution", as_published), ("token_distribution_normalised", by_voice)):
            languages = (prepare(member.frames(inputs, store)) for member in self.members)
            score = token_similarities(prepare(target.frames(inputs, store)), languages, self.seed)
            columns = {"score": score, "support": support}
            rows.append(rows_of(kind, [self.target], self.languages, columns, self.encoder_name))
        return rows


@dataclass(frozen=True)
class LanguageIdStep(Step):
    """The languages that an identifier hears in the target's speech, with the most and least likely selected."""

    options: tuple[tuple[str, EmbeddingsStep], ...]
    """By encoder name. The first that identifies languages is used."""
    is_required: bool
    code: str
    preselect: Preselect
    kind, area, table = "language_id", "similarity", ("posteriors", schemas.Posteriors)

    @property
    def parents(self) -> tuple[Step, ...]:
        return tuple(step for _, step in self.options)

    def work(self, inputs: Inputs, store: Store) -> Work:
        name, chosen = next((pair for pair in self.options if inputs[pair[1]].facts["identifies"]), (None, None))
        if self.is_required and not chosen:
            raise XferError(f"`similarity.language_id`: {self.options[0][0]} does not identify languages.")

        def build(folder: Path) -> Json:
            table: pd.DataFrame = schemas.Posteriors.empty()
            if chosen:
                heard = chosen.column(inputs, LOG_POSTERIOR), inputs[chosen].facts["identifies"].split()
                table = preselect(*heard, three_letter_code(self.code), self.preselect.top, self.preselect.bottom)
            write_table(table, schemas.Posteriors, folder / "posteriors.parquet")
            selected = {end: list(table.loc[table["selected"] == end, "code"]) for end in ("top", "bottom")}
            return {"model": name, "clips": len(chosen.voices(inputs)) if chosen else 0, **selected}

        recipe = {"model": name, "embeddings": chosen and inputs[chosen].fingerprint, "code": self.code}
        return Work(recipe | self.preselect.model_dump(), build)

    def similarities(self, inputs: Inputs, target: str, codes: dict[str, str]) -> list[pd.DataFrame]:
        posteriors, facts = table_of(inputs[self], "posteriors"), inputs[self].facts
        score = np.array([posterior_of(three_letter_code(code), posteriors) for code in codes.values()])
        columns = {"score": score, "support": np.where(np.isnan(score), 0, facts["clips"])}
        return (
            [rows_of("language_id_posterior", [target], list(codes), columns, facts["model"])] if facts["model"] else []
        )


@dataclass(frozen=True)
class NgramSimilarityStep(SimilarityStep):
    """TF-IDF cosine of character 3- to 5-grams between every two languages' sentences."""

    members: tuple[TextSampleStep, ...]
    kind = "ngram_similarity"

    def measure(self, inputs: Inputs, store: Store) -> list[pd.DataFrame]:
        from xfer_assets.similarity.transcripts import character_ngram_cosines

        texts = {member.language: sentences for member in self.members if (sentences := member.sentences(inputs))}
        if not texts:
            return []
        columns = {"score": character_ngram_cosines(list(texts.values())), "support": smaller_sample(texts.values())}
        return [rows_of("character_ngrams", list(texts), list(texts), columns)]


@dataclass(frozen=True)
class SentenceSimilarityStep(SimilarityStep):
    """Centroid cosine and Fréchet distance between every two languages' sentence embeddings."""

    members: tuple[SentenceEmbeddingsStep, ...]
    kind = "sentence_similarity"

    def measure(self, inputs: Inputs, store: Store) -> list[pd.DataFrame]:
        from xfer_assets.similarity.transcripts import centroid_cosines, frechet_distances

        vectors = {member.language: found for member in self.members if len(found := member.vectors(inputs))}
        if not vectors:
            return []
        names, samples = list(vectors), list(vectors.values())
        measures = {"sentence_centroid": centroid_cosines, "sentence_frechet_distance": frechet_distances}
        return [
            rows_of(kind, names, names, {"score": measure(samples), "support": smaller_sample(samples)})
            for kind, measure in measures.items()
        ]
