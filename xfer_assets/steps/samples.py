"""The speech and text that a language is measured on, and their embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from xfer_assets import schemas
from xfer_assets.corpus.ingest import hours_in
from xfer_assets.corpus.tables import MAX_TABLE_MEGABYTES
from xfer_assets.digests import digest
from xfer_assets.errors import XferError
from xfer_assets.parquet import read_vectors, write_parts, write_table
from xfer_assets.similarity.clip_features import LOG_POSTERIOR, ClipFeatures, layer_name
from xfer_assets.similarity.sampling import cut_into_pieces, sample_sentences, spread_over_speakers, voices
from xfer_assets.steps.data import CorpusStep, SplitStep, StudyStep, clips_of, content_of
from xfer_assets.steps.models import EncoderStep
from xfer_assets.steps.step import Inputs, Step, Work, table_of
from xfer_assets.store import Json, Store
from xfer_assets.text_files import read_text

ROWS_AT_ONCE = 128
# Frames take a thousand times the room of their means.
FRAME_HOURS = 1


@dataclass(frozen=True)
class SampleStep(Step):
    language: str
    count: int
    seed: int
    origin: Step
    area = "similarity"

    @property
    def parents(self) -> tuple[Step, ...]:
        return (self.origin,)


@dataclass(frozen=True)
class SpeechSampleStep(SampleStep):
    """A seeded sample of a language's training speech, spread over its speakers."""

    origin: SplitStep | CorpusStep
    kind, table = "speech_sample", ("clips", schemas.SpeechSample)

    def work(self, inputs: Inputs, store: Store) -> Work:
        speech = table_of(inputs[self.origin], "utterances")
        if isinstance(self.origin, SplitStep):
            speech = self.origin.utterances(inputs, "train")

        def build(folder: Path) -> Json:
            sample = spread_over_speakers(cut_into_pieces(speech), self.count, self.seed)
            if sample.empty:
                raise XferError(f"Every recording of {self.language} is too short to measure.")
            cuts = sample[["audio_id", "start", "duration", "is_piece"]].to_numpy()
            sample["audio_id"] = [store.audio.cut(*place) if is_piece else place[0] for *place, is_piece in cuts]
            write_table(sample.assign(voice=voices(sample)), schemas.SpeechSample, folder / "clips.parquet")
            return {"hours": hours_in(sample), "voices": voices(sample).nunique()}

        recipe = {"speech": content_of(speech, "utterance_id", "audio_id", "speaker", "recording_id")}
        return Work(recipe | {"count": self.count, "seed": self.seed}, build)


@dataclass(frozen=True)
class TextSampleStep(SampleStep):
    """A seeded sample of a language's training sentences, without tags or sentences of extreme length."""

    origin: SplitStep | StudyStep
    file: Path | None
    kind, table = "text_sample", ("sentences", schemas.Sentences)

    def work(self, inputs: Inputs, store: Store) -> Work:
        if isinstance(self.origin, SplitStep):
            texts = list(self.origin.utterances(inputs, "train")["text"])
        else:
            assert self.file
            texts = read_text(self.file, MAX_TABLE_MEGABYTES).splitlines()

        def build(folder: Path) -> Json:
            sentences = sample_sentences(texts, self.count, self.seed)
            write_table(pd.DataFrame({"text": sentences}), schemas.Sentences, folder / "sentences.parquet")
            return {"lines_read": len(texts)}

        return Work({"text": digest(sorted(texts)), "count": self.count, "seed": self.seed}, build)

    def sentences(self, inputs: Inputs) -> list[str]:
        return list(table_of(inputs[self], "sentences")["text"])


@dataclass(frozen=True)
class EncodingStep(Step):
    encoder: EncoderStep
    sample: SampleStep
    area, uses_device = "similarity", True

    @property
    def parents(self) -> tuple[Step, ...]:
        return self.encoder, self.sample

    @property
    def language(self) -> str:
        return self.sample.language


@dataclass(frozen=True)
class EmbeddingsStep(EncodingStep):
    """Each sampled clip's mean state at every layer of an encoder, and its language posterior if there is one."""

    sample: SpeechSampleStep
    kind, table = "embeddings", ("embeddings", schemas.Embeddings)

    def sample_with_frames(self, inputs: Inputs) -> pd.DataFrame:
        sample = table_of(inputs[self.sample], "clips")
        return sample.assign(has_frames=sample["duration"].cumsum() <= FRAME_HOURS * 3600)

    def _features(self, inputs: Inputs, store: Store) -> tuple[ClipFeatures, pd.DataFrame, int]:
        """The kept features, the sample with `has_frames`, and how many clips had to be encoded just now."""
        sample = self.sample_with_frames(inputs)
        folder = store.clip_features / f"{inputs[self.encoder].fingerprint}-{self.version}"
        features = ClipFeatures(self.encoder.folder(), folder)
        return features, sample, features.ensure(clips_of(sample, store), int(sample["has_frames"].sum()))

    def work(self, inputs: Inputs, store: Store) -> Work:
        def build(folder: Path) -> Json:
            features, sample, encoded = self._features(inputs, store)
            clips = clips_of(sample, store)

            def parts() -> Iterator[pd.DataFrame]:
                for start in range(0, len(clips), ROWS_AT_ONCE):
                    vectors = pd.DataFrame(map(features.vectors, clips[start : start + ROWS_AT_ONCE]))
                    yield sample[start : start + ROWS_AT_ONCE].reset_index(drop=True).join(vectors)

            write_parts(parts(), schemas.Embeddings, folder / "embeddings.parquet")
            layers = len(features.vectors(clips[0]).keys() - {LOG_POSTERIOR})
            return {"layers": layers, "newly_encoded": encoded, "identifies": " ".join(features.languages(clips[0]))}

        sample = table_of(inputs[self.sample], "clips")
        return Work({"encoder": inputs[self.encoder].fingerprint, "clips": content_of(sample, *sample.columns)}, build)

    def layer(self, inputs: Inputs, layer: int) -> np.ndarray:
        return self.column(inputs, layer_name(layer))

    def column(self, inputs: Inputs, name: str) -> np.ndarray:
        return read_vectors(inputs[self].folder / "embeddings.parquet", name)

    def voices(self, inputs: Inputs) -> pd.Series:
        return table_of(inputs[self.sample], "clips")["voice"].rename(self.language)

    def frames(self, inputs: Inputs, store: Store) -> list[tuple[str, np.ndarray]]:
        """The middle layer's frames for the sample's first hour, clip by clip, each with its voice."""
        features, sample, _ = self._features(inputs, store)
        sample = sample[sample["has_frames"]]
        return list(zip(sample["voice"], map(features.frames, clips_of(sample, store)), strict=True))


@dataclass(frozen=True)
class SentenceEmbeddingsStep(EncodingStep):
    """Each sampled sentence's embedding."""

    sample: TextSampleStep
    kind, table = "sentence_embeddings", ("embeddings", schemas.SentenceEmbeddings)

    def work(self, inputs: Inputs, store: Store) -> Work:
        sentences = self.sample.sentences(inputs)

        def build(folder: Path) -> Json:
            from xfer_assets.similarity.sentence_encoder import sentence_encoder

            embeddings = sentence_encoder(self.encoder.folder(), inputs[self.encoder].fingerprint).embed(sentences)
            table = pd.DataFrame({"text": sentences, "embedding": list(embeddings)})
            write_table(table, schemas.SentenceEmbeddings, folder / "embeddings.parquet")
            return {"width": embeddings.shape[1]}

        return Work({"encoder": inputs[self.encoder].fingerprint, "sentences": digest(sentences)}, build)

    def vectors(self, inputs: Inputs) -> np.ndarray:
        return read_vectors(inputs[self].folder / "embeddings.parquet", "embedding")
