"""The kinds of value in a study file, and how each is checked."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from xfer_assets.errors import suggest

MAX_CHAIN = 8


def one_of(*choices: Any) -> BeforeValidator:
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


def beside_study(path: Path, info: ValidationInfo) -> Path:
    return (Path((info.context or {}).get("folder", ".")) / path.expanduser()).resolve()


def _folder_or_hub_id(model: str, info: ValidationInfo) -> str:
    folder = beside_study(Path(model), info)
    return str(folder) if folder.is_dir() or model.startswith((".", "~", "/")) else model


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(values))


distinct = AfterValidator(_distinct)
listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
pairs = BeforeValidator(lambda value: tuple(value.items()) if isinstance(value, dict) else value)
"""A mapping, in a form that can be hashed."""

Name = Annotated[str, AfterValidator(_name)]
Place = Annotated[Path, AfterValidator(beside_study)]
Model = Annotated[str, Field(min_length=1), AfterValidator(_folder_or_hub_id)]
Hours = Annotated[float, Field(ge=0)] | Literal["all"]
Chain = Annotated[tuple[str, ...], listed, Field(min_length=1, max_length=MAX_CHAIN)]


def hours_or_all(value: Any) -> Hours:
    if str(value).lower() == "all":
        return "all"
    try:
        hours = float(value)
    except (TypeError, ValueError):
        raise ValueError(f"'{value}' is neither a number of hours, such as 0.5 (with a point), nor 'all'.") from None
    if not 0 <= hours < math.inf:
        raise ValueError(f"'{value}' is not a possible number of hours.")
    return hours


Volumes = Annotated[
    tuple[Annotated[Hours, BeforeValidator(hours_or_all)], ...],
    listed,
    Field(min_length=1),
    distinct,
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
