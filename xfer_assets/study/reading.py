"""What a study file may say about how a corpus is read and filtered."""

from pathlib import Path
from typing import Annotated, Any, Final

from pydantic import AfterValidator, Field, ValidationInfo

from xfer_assets.corpus.format_names import FORMATS
from xfer_assets.study.fields import Place, Section, beside_study, listed, one_of, pairs

WHISPER_SECONDS: Final = 30
HUB = "hf://datasets/"
FIELDS = ("audio", "text", "speaker", "recording", "split", "id", "start", "end", "duration")


def _hub_or_place(given: Any, info: ValidationInfo) -> str | Path:
    if not isinstance(given, str | Path):
        raise ValueError("give a folder, a file, or an address such as hf://datasets/google/WaxalNLP/lug_asr.")
    if "://" not in str(given):
        return beside_study(Path(given), info)
    if not str(given).startswith(HUB) or "/" not in str(given).removeprefix(HUB).strip("/"):
        raise ValueError(f"'{given}' is not of the form {HUB}OWNER/NAME/CONFIGURATION.")
    return str(given).rstrip("/")


Origin = Annotated[Any, AfterValidator(_hub_or_place)]
"""A path, or as text an address on the Hugging Face hub."""
Texts = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], listed]


class Filters(Section):
    min_seconds: float = Field(0.1, ge=0)
    max_seconds: float = Field(WHISPER_SECONDS, gt=0, le=WHISPER_SECONDS)
    min_level_db: float = Field(-60, le=0)
    max_clipped: float = Field(0.1, ge=0, le=1)
    min_snr_db: float = Field(0, ge=0)
    max_overlap: float = Field(0.2, ge=0, le=1)
    max_rejected: float = Field(0.5, ge=0, le=1)


class Cleaning(Section):
    remove: Texts = ()
    unintelligible: Texts = ()
    keep: Texts = ()
    replace: Annotated[tuple[tuple[Annotated[str, Field(min_length=1)], str], ...], pairs] = ()


class Reading(Section):
    format: Annotated[str, one_of(*FORMATS)] | None = None
    tier: Texts = ()
    channels: Annotated[tuple[tuple[str, Annotated[int, Field(ge=1)]], ...], pairs] = ()
    columns: Annotated[tuple[tuple[Annotated[str, one_of(*FIELDS)], str], ...], pairs] = ()
    cleaning: Cleaning = Cleaning()
    exclude: Texts = ()
    exclude_file: Place | None = None
