"""A study file's `training` section, and the defaults that suit a model and a volume."""

from bisect import bisect_left
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator

from xfer_assets.asr.architecture import Architecture
from xfer_assets.study.fields import Section, distinct, listed, one_of, pairs

MAX_GRID_SIDE = 8

Method = Literal["full", "lora", "scratch"]
Precision = Literal["auto", "bf16", "tf32", "fp32"]
_GridSide = listed, Field(min_length=1, max_length=MAX_GRID_SIDE), distinct


class Trial(NamedTuple):
    """One point of the grid."""

    learning_rate: float
    epochs: int


class VolumeSettings(Section):
    """What may differ from one volume to another."""

    epochs: Annotated[tuple[Annotated[int, Field(ge=1)], ...], *_GridSide] | None = None
    learning_rate: Annotated[tuple[Annotated[float, Field(gt=0)], ...], *_GridSide] | None = None
    batch_size: int | None = Field(None, ge=1)
    effective_batch_size: int | None = Field(None, ge=1)
    evaluate_every: int | None = Field(None, ge=1)
    patience: int | None = Field(None, ge=1)
    lora_rank: int | None = Field(None, ge=1, le=1024)


class _Defaults(NamedTuple):
    epochs: int
    effective_batch_size: int
    learning_rate: float
    lora_rank: int | None = None


# Up to 1 h, up to 10 h, and more. Learning rates are for the width named in `_width_factor`.
_VOLUME_BOUNDS = (1, 10)
_DEFAULTS = {
    "whisper": (_Defaults(5, 4, 2e-4), _Defaults(5, 4, 2e-4), _Defaults(3, 16, 2e-4)),
    "whisper lora": (_Defaults(5, 4, 3e-3, 16), _Defaults(5, 8, 2e-3, 32), _Defaults(3, 16, 1e-3, 64)),
    "ctc": (_Defaults(20, 4, 1e-4), _Defaults(10, 8, 1e-4), _Defaults(5, 32, 1e-4)),
    "ctc lora": (_Defaults(20, 4, 1e-3, 16), _Defaults(10, 8, 1e-3, 32), _Defaults(5, 32, 5e-4, 64)),
    "scratch": (_Defaults(50, 8, 3e-4), _Defaults(30, 16, 3e-4), _Defaults(15, 32, 3e-4)),
}
CHECKPOINTING_WIDTH = 1280
CLIPS_IN_PASS = 4


def _width_factor(row: str, width: int) -> float:
    if row == "whisper":
        return (384 / width) ** 2
    return min(1, (1024 / width) ** 2 if row.startswith("ctc") else 384 / width)


class Training(VolumeSettings):
    warmup: float = Field(0.1, ge=0, lt=1)
    weight_decay: float = Field(0.01, ge=0)
    schedule: Annotated[Literal["linear", "cosine"], one_of("linear", "cosine")] = "linear"
    optimizer: Annotated[Literal["adamw", "adamw_8bit"], one_of("adamw", "adamw_8bit")] = "adamw"
    gradient_checkpointing: bool | None = None
    bpe_dropout: float = Field(0.2, ge=0, lt=1)
    precision: Annotated[Precision, one_of("auto", "bf16", "tf32", "fp32")] = "auto"
    lora_alpha: int = Field(16, ge=1)
    lora_dropout: float = Field(0.05, ge=0, lt=1)
    lora_modules: Annotated[tuple[str, ...], listed, Field(min_length=1), distinct] = (
        *("q_proj", "v_proj", "out_proj", "fc1", "fc2"),
    )
    lora_frozen_layers: int = Field(3, ge=0)
    up_to_hours: Annotated[tuple[tuple[Annotated[float, Field(gt=0)], VolumeSettings], ...], pairs] = ()

    @field_validator("up_to_hours")
    @classmethod
    def _ascending(cls, entries: tuple[tuple[float, VolumeSettings], ...]) -> tuple[tuple[float, VolumeSettings], ...]:
        if len(dict(entries)) < len(entries):
            raise ValueError("two entries are for the same number of hours.")
        return tuple(sorted(entries, key=lambda entry: entry[0]))

    def given_for(self, hours: float) -> dict[str, Any]:
        """What the study file says for this volume. Past the last entry of `up_to_hours`, that entry still holds."""
        given = self.model_dump(exclude_none=True, exclude={"up_to_hours"})
        if not self.up_to_hours:
            return given
        entry = next((entry for most, entry in self.up_to_hours if hours <= most), self.up_to_hours[-1][1])
        return given | entry.model_dump(exclude_none=True)

    def for_volume(self, hours: float, method: Method, model: Architecture) -> Self:
        """With every default filled in."""
        given = self.given_for(hours)
        row = (
            "scratch"
            if method == "scratch"
            else ("whisper" if model.is_whisper else "ctc") + " lora" * (method == "lora")
        )
        usual = _DEFAULTS[row][bisect_left(_VOLUME_BOUNDS, hours)]
        defaults = usual._asdict() | {
            "learning_rate": usual.learning_rate * _width_factor(row, model.width),
            "effective_batch_size": given.get("batch_size") or usual.effective_batch_size,
            "batch_size": CLIPS_IN_PASS,
            "gradient_checkpointing": model.width >= CHECKPOINTING_WIDTH,
        }
        return self.model_validate(defaults | given)

    @property
    def trials(self) -> list[Trial]:
        assert self.learning_rate and self.epochs, "defaults are filled in before training"
        return [Trial(*point) for point in product(self.learning_rate, self.epochs)]

    @property
    def clips_in_step(self) -> int:
        return self.effective_batch_size or self.clips_in_pass

    @property
    def clips_in_pass(self) -> int:
        return self.batch_size or CLIPS_IN_PASS
