"""What a study file may say."""

import math
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from xfer_assets.asr.whisper_languages import CODES_OF_TOKEN
from xfer_assets.errors import suggest

WHISPER_SECONDS: Final = 30
SPLITS = ("train", "validation", "test")
MAX_CHAIN = 8
_SECONDS_IN = {"s": 1, "min": 60, "h": 3600}


def _one_of(*choices: Any) -> BeforeValidator:
    """The file's scalars arrive as text, so `30` and `Full` are matched by their lower-case spelling."""
    by_spelling = {str(choice): choice for choice in choices}

    def choose(value: Any) -> Any:
        if str(value).lower() not in by_spelling:
            raise ValueError(f"'{value}' is not a valid choice. {suggest(value, by_spelling)}")
        return by_spelling[str(value).lower()]

    return BeforeValidator(choose)


def _name(value: str) -> str:
    # Names become folders, asset keys and partition keys.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", value):
        raise ValueError(f"'{value}' may hold only the letters a to z, digits, '_' and '-', 64 at most.")
    return value


def _beside_study(path: Path, info: ValidationInfo) -> Path:
    return (Path((info.context or {}).get("folder", ".")) / path.expanduser()).resolve()


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


_listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])

Name = Annotated[str, AfterValidator(_name)]
Window = Literal["short", 30]
Hours = Annotated[float, Field(ge=0)] | Literal["all"]
Chain = Annotated[tuple[str, ...], _listed, Field(min_length=1, max_length=MAX_CHAIN)]


def _hours(value: Any) -> Hours:
    if str(value).lower() == "all":
        return "all"
    try:
        hours = float(value)
    except (TypeError, ValueError):
        raise ValueError(f"'{value}' is neither a number of hours, such as 0.5, nor 'all'.") from None
    if not 0 <= hours < math.inf:
        raise ValueError(f"'{value}' is not a possible number of hours.")
    return hours


Volumes = Annotated[
    tuple[Annotated[Hours, BeforeValidator(_hours)], ...],
    _listed,
    Field(min_length=1),
    AfterValidator(_distinct),
]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f"'{key}' is not a known key. {suggest(key, cls.model_fields)}")
        return {key: value for key, value in given.items() if value is not None}


class Filters(Section):
    min_seconds: float = Field(0.1, ge=0)
    max_seconds: float = Field(WHISPER_SECONDS, gt=0, le=WHISPER_SECONDS)


class Split(Section):
    """The three sizes are fractions that sum to 1, or durations such as `1h` and `15min`."""

    by: Annotated[
        Literal["auto", "speaker", "recording", "utterance", "corpus"],
        _one_of("auto", "speaker", "recording", "utterance", "corpus"),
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


CorpusFormat = Literal["audio_folder", "common_voice"]


class Language(Section):
    corpus: Annotated[Path, AfterValidator(_beside_study)] | None = None
    format: Annotated[CorpusFormat, _one_of("audio_folder", "common_voice")] | None = None
    code: str | None = Field(None, pattern="^[a-z]{3}$")
    group: Annotated[Literal["related", "unrelated"], _one_of("related", "unrelated")] | None = None
    filters: Filters | None = None
    split: Split | None = None


class Training(Section):
    epochs: int = Field(5, ge=1)
    batch_size: int = Field(4, ge=1)
    learning_rate: float | None = Field(None, gt=0)
    warmup: float = Field(0.1, ge=0, lt=1)
    weight_decay: float = Field(0.01, ge=0)
    bpe_dropout: float = Field(0.2, ge=0, lt=1)
    precision: Annotated[Literal["auto", "bf16", "fp32"], _one_of("auto", "bf16", "fp32")] = "auto"


class Experiment(Section):
    name: Name = "full"
    target: str | None = None
    model: str = Field("openai/whisper-small", min_length=1)
    method: Annotated[Literal["full"], _one_of("full")] = "full"
    sources: Annotated[tuple[Chain, ...], _listed, AfterValidator(_distinct)] = ()
    source_hours: Volumes = ("all",)
    target_hours: Volumes = (0.0, "all")
    seeds: Annotated[
        tuple[Annotated[int, Field(ge=0, lt=2**32)], ...],
        _listed,
        Field(min_length=1),
        AfterValidator(_distinct),
    ] = (0,)
    window: Annotated[Window, _one_of("short", WHISPER_SECONDS)] = "short"
    language_token: Annotated[str, _one_of(*CODES_OF_TOKEN)] | None = None
    training: Training = Training()

    @field_validator("source_hours")
    @classmethod
    def _some_source_speech(cls, volumes: tuple[Hours, ...]) -> tuple[Hours, ...]:
        if 0 in volumes:
            raise ValueError("0 hours of a source is the baseline, which is always included.")
        return volumes

    @field_validator("model")
    @classmethod
    def _folder_or_hub_id(cls, model: str, info: ValidationInfo) -> str:
        folder = _beside_study(Path(model), info)
        return str(folder) if folder.is_dir() or model.startswith((".", "~", "/")) else model


class Study(Section):
    name: Name
    target: str
    languages: dict[Name, Annotated[Language, BeforeValidator(lambda given: given or {})]]
    filters: Filters = Filters()
    split: Split = Split()
    experiments: tuple[Experiment, ...] = (Experiment(),)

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

    def code_of(self, language: str) -> str:
        return self.languages[language].code or language.lower()
