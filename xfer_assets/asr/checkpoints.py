"""Finding a pretrained model's files, in a folder or from the Hugging Face hub."""

import json
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from xfer_assets.errors import XferError

# No code and no pickles.
FILE_PATTERNS = ["*.json", "merges.txt", "model.safetensors", "model-*.safetensors"]


def model_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if any(fnmatch(path.name, pattern) for pattern in FILE_PATTERNS))


def _is_complete(folder: Path) -> bool:
    names = {path.name for path in model_files(folder)}
    weights = {"model.safetensors"}
    if "model.safetensors.index.json" in names and not weights <= names:
        weights = set(json.loads((folder / "model.safetensors.index.json").read_bytes())["weight_map"].values())
    has_processor = names & {"preprocessor_config.json", "processor_config.json"}
    return bool(has_processor) and {"config.json", "tokenizer_config.json", *weights} <= names


def find_model(model: str) -> Path | None:
    """The model's folder, if it is on this machine. The network is not used."""
    folder = Path(model)
    if not folder.is_absolute():
        try:
            config = try_to_load_from_cache(model, "config.json")
        except HFValidationError:
            return None
        if not isinstance(config, str):
            return None
        folder = Path(config).parent
    return folder if folder.is_dir() and _is_complete(folder) else None


def fetch_model(model: str) -> Path:
    """The model's folder. A downloaded model is never updated, so results do not shift with the hub."""
    if not find_model(model) and not Path(model).is_absolute():
        try:
            snapshot_download(model, allow_patterns=FILE_PATTERNS)
        except (OSError, HfHubHTTPError, HFValidationError) as error:
            raise XferError(
                f"Cannot download the model '{model}' ({str(error).strip().splitlines()[0]}). "
                "Check the name, or copy the model to a folder and give that folder's path as `model`."
            ) from error
    if folder := find_model(model):
        return folder
    raise XferError(
        f"'{model}' is not a complete transformers model: it needs config.json, "
        "weights as safetensors, a tokenizer and a feature extractor."
    )


def model_type(folder: Path) -> str:
    return json.loads((folder / "config.json").read_bytes()).get("model_type", "unknown")
