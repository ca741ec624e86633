"""The steps that lead to a ranking."""

from collections import Counter
from pathlib import Path

from xfer_assets.steps.data import CorpusStep
from xfer_assets.steps.models import EncoderStep
from xfer_assets.steps.ranking import RankedSourceStep, RankingStep
from xfer_assets.steps.samples import EmbeddingsStep, SentenceEmbeddingsStep, SpeechSampleStep, TextSampleStep
from xfer_assets.steps.similarity import (
    AcousticSimilarityStep,
    LanguageIdStep,
    NgramSimilarityStep,
    SentenceSimilarityStep,
    SimilarityStep,
    TokenSimilarityStep,
)
from xfer_assets.steps.typology import COMPARISONS, FeaturesStep, TypologicalSimilarityStep
from xfer_assets.study.graph import Graph
from xfer_assets.study.settings import Similarity


def _short_names(models: list[str]) -> dict[str, str]:
    """`whisper-tiny` for `openai/whisper-tiny`, unless two would be called the same."""
    uses = Counter(Path(model).name for model in models)
    return {Path(model).name if uses[Path(model).name] == 1 else model: model for model in models}


class SimilarityPlan:
    """A measure is planned only where a target has what it needs, so a study of codes downloads no model."""

    def __init__(self, graph: Graph) -> None:
        self._graph, study = graph, graph.study
        self._settings = study.similarity or Similarity()
        self._targets = tuple(dict.fromkeys([study.target, *map(study.target_of, study.experiments)]))
        self._embeddings = self._embed_speech()
        shared = [*self._compare_speech(), *self._compare_text(), *self._compare_typology()]
        self.language_id = {target: step for target in self._targets if (step := self._identify(target))}
        self.rankings = {target: self._rank(target, shared) for target in self._targets if len(study.languages) > 1}

    def _encoder(self, model: str) -> EncoderStep:
        return self._graph.add(EncoderStep(model, self._graph.root, model))

    def _embed_speech(self) -> dict[str, dict[str, EmbeddingsStep]]:
        graph, settings = self._graph, self._settings
        languages = {
            name: language for name, language in graph.study.languages.items() if language.corpus or language.audio
        }
        models = list(dict.fromkeys([*settings.encoders, *filter(None, [settings.language_id])]))
        if not models or not languages.keys() & self._targets:
            return {}
        samples = []
        for name, language in languages.items():
            untranscribed = CorpusStep(
                name, graph.root, name, language.audio, language.reading.model_copy(update={"format": "untranscribed"})
            )
            origin = graph.split(name) if language.corpus else graph.add(untranscribed)
            samples.append(graph.add(SpeechSampleStep(name, name, settings.utterances, settings.seed, origin)))
        return {
            name: {
                sample.language: graph.add(EmbeddingsStep(f"{name}/{sample.language}", self._encoder(model), sample))
                for sample in samples
            }
            for name, model in _short_names(models).items()
        }

    def _compare_speech(self) -> list[SimilarityStep]:
        return [
            self._graph.add(AcousticSimilarityStep(name, tuple(of.values()), name, self._settings.seed, self._targets))
            for name, of in self._embeddings.items()
        ]

    def _compare_text(self) -> list[SimilarityStep]:
        graph, settings = self._graph, self._settings
        languages = {
            name: language for name, language in graph.study.languages.items() if language.corpus or language.text
        }
        if not languages.keys() & self._targets:
            return []
        samples = []
        for name, language in languages.items():
            origin = graph.split(name) if language.corpus else graph.root
            samples.append(
                graph.add(TextSampleStep(name, name, settings.utterances, settings.seed, origin, language.text))
            )
        steps: list[SimilarityStep] = [graph.add(NgramSimilarityStep(None, tuple(samples)))]
        if settings.sentence_encoder != "none":
            encoder = self._encoder(settings.sentence_encoder)
            embedded = [graph.add(SentenceEmbeddingsStep(sample.language, encoder, sample)) for sample in samples]
            steps.append(graph.add(SentenceSimilarityStep(None, tuple(embedded))))
        return steps

    def _compare_typology(self) -> list[SimilarityStep]:
        graph, study = self._graph, self._graph.study
        features = tuple(
            graph.add(
                FeaturesStep(
                    name, graph.root, name, study.code_of(name), each.glottocode, each.phonemes, self._settings.cldf
                )
            )
            for name, each in study.languages.items()
        )
        return [graph.add(TypologicalSimilarityStep(name, features, name)) for name in COMPARISONS]

    def _identify(self, target: str) -> LanguageIdStep | None:
        wanted, code = self._settings.language_id, self._graph.study.code_of(target)
        options = tuple(
            (name, of[target])
            for name, of in self._embeddings.items()
            if target in of and wanted in (None, of[target].encoder.model)
        )
        step = LanguageIdStep(target, options, bool(wanted), code, self._settings.preselect)
        return self._graph.add(step) if options else None

    def _rank(self, target: str, shared: list[SimilarityStep]) -> RankingStep:
        graph, seed = self._graph, self._settings.seed
        tokens = [
            graph.add(TokenSimilarityStep(f"{name}/{target}", tuple(of.values()), name, seed, target))
            for name, of in self._embeddings.items()
            if target in of
        ]
        codes = tuple((name, graph.study.code_of(name)) for name in graph.study.languages)
        matrices, identified = (*tokens, *shared), self.language_id.get(target)
        return graph.add(RankingStep(target, target, codes, matrices, identified, self._settings.rank_by))

    def sources(self, target: str, top: int, bottom: int) -> dict[str, RankedSourceStep]:
        """By place, such as `top1` or `bottom1`."""
        candidates = tuple(map(self._graph.split, self._graph.study.trainable_sources(target)))
        places = {f"top{n + 1}": n for n in range(top)} | {f"bottom{n + 1}": -n - 1 for n in range(bottom)}
        return {
            place: self._graph.add(RankedSourceStep(f"{target}/{place}", self.rankings[target], candidates, index))
            for place, index in places.items()
        }
