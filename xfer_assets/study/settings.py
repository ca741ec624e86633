"""What a study file may say."""

import math
import re
import zoneinfo
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    field_validator,
    model_validator,
)

from xfer_assets.asr.whisper_languages import CODES_OF_TOKEN
from xfer_assets.errors import suggest
from xfer_assets.similarity.kinds import EVIDENCE, KINDS
from xfer_assets.study.fields import (
    Chain,
    Hours,
    Model,
    Name,
    Place,
    Section,
    Volumes,
    distinct,
    hours_or_all,
    listed,
    one_of,
)
from xfer_assets.study.reading import WHISPER_SECONDS, Filters, Origin, Reading
from xfer_assets.study.training import Method, Training

SPLITS = ("train", "validation", "test")
DOWNLOAD_MARGIN = 1.5
UNTRAINED_HOURS = 2
"""What is fetched of a language that is only ranked or tested on."""
_SECONDS_IN = {"s": 1, "min": 60, "h": 3600}


Window = Literal["compact", "short", 30]
# Seconds of silence that are encoded with a clip. Where no other follows, a tuned model loops with much less than 1.3.
WINDOW_MARGINS: dict[Window, float] = {"compact": 0.2, "short": 1.3, WHISPER_SECONDS: WHISPER_SECONDS}


class Split(Section):
    """The three sizes are fractions that sum to 1, or durations such as `1h` and `15min`."""

    by: Annotated[
        Literal["auto", "speaker", "recording", "utterance", "corpus"],
        one_of("auto", "speaker", "recording", "utterance", "corpus"),
    ] = "auto"
    train: str = "0.85"
    validation: str = "0.05"
    test: str = "0.1"
    seed: int = Field(0, ge=0)
    shared_sentences: bool = False

    @field_validator(*SPLITS, mode="before")
    @classmethod
    def _one_spelling(cls, size: Any) -> str:
        """`1h` and `60 min` must lead to the same ledger."""
        match = re.fullmatch(r"(\d*\.?\d+) *(%|s|min|h)?", str(size).strip().lower())
        if not match or not float(match[1]):
            raise ValueError(f"'{size}' is neither a fraction above 0, such as 0.1, nor a duration, such as 15min.")
        number, unit = float(match[1]), match[2]
        if unit in _SECONDS_IN:
            return f"{number * _SECONDS_IN[unit]:.10g}s"
        return f"{number / 100 if unit else number:.10g}"

    @model_validator(mode="after")
    def _one_kind_of_size(self) -> Self:
        if len({getattr(self, name).endswith("s") for name in SPLITS}) > 1:
            raise ValueError("give train, validation and test all as fractions, or all as durations.")
        if not self.is_by_duration and not math.isclose(total := sum(self.sizes.values()), 1, abs_tol=1e-6):
            raise ValueError(f"the fractions for train, validation and test sum to {total:g}, not 1.")
        return self

    @property
    def is_by_duration(self) -> bool:
        return self.train.endswith("s")

    @property
    def sizes(self) -> dict[str, float]:
        """Fractions or seconds."""
        return {name: float(getattr(self, name).removesuffix("s")) for name in SPLITS}

    @property
    def shares(self) -> dict[str, float]:
        return {name: size / sum(self.sizes.values()) for name, size in self.sizes.items()}


def _phoneme_list(given: Any) -> Any:
    return re.findall(r"[^\s,;/]+", given) if isinstance(given, str) else given


class Language(Reading):
    corpus: Origin = None
    download_hours: Annotated[Hours, BeforeValidator(hours_or_all)] | None = None
    audio: Place | None = None
    text: Place | None = None
    glottocode: str | None = Field(None, pattern="^[a-z0-9]{4}[0-9]{4}$")
    phonemes: Annotated[tuple[str, ...], BeforeValidator(_phoneme_list)] = ()
    code: str | None = Field(None, pattern="^[a-z]{3}$")
    group: Annotated[Literal["related", "unrelated"], one_of("related", "unrelated")] | None = None
    licence: str | None = None
    credit: str | None = None
    filters: Filters | None = None
    split: Split | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if self.corpus and (self.audio or self.text):
            raise ValueError("`audio` and `text` are for a language that has no `corpus`.")
        if self.download_hours == 0:
            raise ValueError("`download_hours` must be more than 0.")
        return self

    @property
    def reading(self) -> Reading:
        return Reading(**{key: getattr(self, key) for key in Reading.model_fields})


class Databases(Section):
    """CLDF releases that take the place of the installed data."""

    syntax: Place | None = None
    inventory: Place | None = None
    grammar: Place | None = None


class Preselect(Section):
    top: int = Field(9, ge=0)
    bottom: int = Field(2, ge=0)


def _evidence(entry: str) -> str:
    if entry not in EVIDENCE and entry.split(":")[0] not in KINDS:
        raise ValueError(f"'{entry}' is not a measure. {suggest(entry, [*EVIDENCE, *KINDS])}")
    return entry


class Similarity(Section):
    encoders: Annotated[tuple[Model, ...], listed, distinct] = ("openai/whisper-base",)
    language_id: Model | None = None
    preselect: Preselect = Preselect()
    sentence_encoder: Model = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    utterances: int = Field(2500, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)
    cldf: Databases = Databases()
    rank_by: Annotated[tuple[Annotated[str, AfterValidator(_evidence)], ...], listed, Field(min_length=1), distinct] = (
        tuple(EVIDENCE)
    )


class FromRanking(Section):
    top: int = Field(0, ge=0)
    bottom: int = Field(0, ge=0)


_CHAINS: TypeAdapter[tuple[tuple[str, ...], ...]] = TypeAdapter(Annotated[tuple[Chain, ...], listed, distinct])


def _sources(given: Any) -> Any:
    """Chosen by shape, so that a mistake is reported against one form and not both."""
    return (
        FromRanking.model_validate(given) if isinstance(given, dict | FromRanking) else _CHAINS.validate_python(given)
    )


class Statistics(Section):
    equivalence_bound: float = Field(5, gt=0)


def _known_timezone(name: str) -> str:
    if name not in (known := zoneinfo.available_timezones()):
        raise ValueError(f"'{name}' is not a time zone. {suggest(name, sorted(known))[:100]}")
    return name


def _cron(text: str) -> str:
    from croniter import croniter

    if not croniter.is_valid(text) or len(text.split()) != 5:
        raise ValueError(f"'{text}' is not a cron expression, such as '0 3 * * *' for 03:00 every day.")
    return text


class NewData(Section):
    action: Annotated[Literal["evaluate", "train", "ignore"], one_of("evaluate", "train", "ignore")] = "evaluate"
    watch: bool = True
    quiet_seconds: float = Field(60, ge=0)
    cron: Annotated[str, AfterValidator(_cron)] | None = None
    timezone: Annotated[str, AfterValidator(_known_timezone)] = "UTC"


class Experiment(Section):
    name: Name = "full"
    target: str | None = None
    model: Model = "openai/whisper-small"
    method: Annotated[Method, one_of("full", "lora", "scratch")] = "full"
    sources: Annotated[tuple[Chain, ...] | FromRanking, BeforeValidator(_sources)] = ()
    source_hours: Volumes = ("all",)
    target_hours: Volumes = (0.0, "all")
    seeds: Annotated[
        tuple[Annotated[int, Field(ge=0, lt=2**32)], ...],
        listed,
        Field(min_length=1),
        distinct,
    ] = (0,)
    window: Annotated[Window, one_of(*WINDOW_MARGINS)] = "compact"
    language_token: Annotated[str, one_of(*CODES_OF_TOKEN)] | None = None
    training: Training = Training()
    search: Annotated[Literal["grid", "halving"], one_of("grid", "halving")] = "grid"
    control: bool = False
    compare_with: Name | None = None

    @field_validator("source_hours")
    @classmethod
    def _some_source_speech(cls, volumes: tuple[Hours, ...]) -> tuple[Hours, ...]:
        if 0 in volumes:
            raise ValueError("0 hours of a source is the baseline, which is always included.")
        return volumes

    @model_validator(mode="after")
    def _can_be_searched(self) -> Self:
        if self.search == "halving" and set(self.target_hours) == {0}:
            raise ValueError("`search: halving` needs some `target_hours` above 0.")
        if self.search == "halving" and isinstance(self.sources, tuple) and any(len(each) > 1 for each in self.sources):
            raise ValueError("`search: halving` chooses among single languages. Put chains in another experiment.")
        return self


def _plain_fine_tuning(study: dict[str, Any]) -> tuple[Experiment, ...]:
    """A target without a corpus can only be ranked."""
    target = study.get("languages", {}).get(study.get("target"))
    return (Experiment(),) if target and target.corpus else ()


class Study(Section):
    name: Name
    target: str
    languages: dict[Name, Annotated[Language, BeforeValidator(lambda given: given or {})]]
    filters: Filters = Filters()
    split: Split = Split()
    similarity: Similarity | None = None
    statistics: Statistics = Statistics()
    new_data: NewData = NewData()
    experiments: tuple[Experiment, ...] = Field(default_factory=_plain_fine_tuning)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        self._require_language("target", self.target)
        for kind, names in (
            ("experiments", [each.name for each in self.experiments]),
            ("languages", self.languages),
        ):
            # Some file systems ignore case.
            for name, uses in Counter(name.lower() for name in names).items():
                if uses > 1:
                    raise ValueError(f"{uses} {kind} are named '{name}'. Give each its own name.")
        for index, experiment in enumerate(self.experiments):
            target = self.target_of(experiment)
            self._require_language(f"experiments[{index}].target", target)
            peers = [each.name for each in self.experiments if self.target_of(each) == target]
            if experiment.compare_with not in (None, *peers):
                raise ValueError(
                    f"experiments[{index}].compare_with: '{experiment.compare_with}' is not an experiment with the "
                    f"same target. {suggest(experiment.compare_with, peers)}"
                )
            if isinstance(ranked := experiment.sources, FromRanking):
                asked, available = ranked.top + ranked.bottom, len(self.trainable_sources(target))
                if not 0 < asked <= available:
                    raise ValueError(
                        f"experiments[{index}].sources: asks the ranking for {asked} languages, "
                        f"and {available} besides the target have a corpus."
                    )
                continue
            for source in (source for chain in experiment.sources for source in chain):
                self._require_language(f"experiments[{index}].sources", source)
                if source == target:
                    raise ValueError(f"experiments[{index}].sources: '{source}' is the target itself.")
        return self

    def _require_language(self, where: str, name: str) -> None:
        if name not in self.languages:
            raise ValueError(f"{where}: '{name}' is not under `languages`. {suggest(name, self.languages)}")

    def target_of(self, experiment: Experiment) -> str:
        return experiment.target or self.target

    def trainable_sources(self, target: str) -> list[str]:
        return [name for name, language in self.languages.items() if language.corpus and name != target]

    def hours_to_download(self, name: str) -> float:
        """Enough for the largest volume asked of the language, with half as much again for what is rejected."""
        language, volumes = self.languages[name], list[Hours]()
        if language.download_hours:
            return math.inf if language.download_hours == "all" else language.download_hours
        for each in self.experiments:
            if self.target_of(each) == name:
                volumes += each.target_hours
            elif isinstance(each.sources, FromRanking) or any(name in chain for chain in each.sources):
                volumes += each.source_hours
        if (split := language.split or self.split).is_by_duration:
            return DOWNLOAD_MARGIN * sum(split.sizes.values()) / 3600
        most = max((math.inf if hours == "all" else hours for hours in volumes), default=0)
        return DOWNLOAD_MARGIN * (most or UNTRAINED_HOURS) / split.shares["train"]

    def code_of(self, language: str) -> str:
        return self.languages[language].code or language.lower()
