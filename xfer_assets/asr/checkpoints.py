"""Finding a pretrained model's files, in a folder or from the Hugging Face hub."""

import json
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from xfer_assets.errors import XferError

SPEECHBRAIN_RECIPE = "hyperparams.yaml"
SPEECHBRAIN_PARTS = {
    "embedding_model": "embedding_model.ckpt",
    "classifier": "classifier.ckpt",
    "label_encoder": "label_encoder.txt",
}
# No Python file is ever fetched.
FILE_PATTERNS = [
    *("*.json", "merges.txt", "vocab.txt", "model.safetensors", "model-*.safetensors"),
    *(SPEECHBRAIN_RECIPE, *SPEECHBRAIN_PARTS.values()),
]
# XLSR-53 and XLS-R are published only in this form. Like SpeechBrain's checkpoints, it is read by PyTorch's
# weights-only loader, which builds tensors and runs nothing.
TORCH_WEIGHTS = "pytorch_model.bin"


def model_files(folder: Path) -> list[Path]:
    patterns = FILE_PATTERNS if any(folder.glob("*.safetensors")) else [*FILE_PATTERNS, TORCH_WEIGHTS]
    return sorted(path for path in folder.iterdir() if any(fnmatch(path.name, pattern) for pattern in patterns))


def model_type(folder: Path) -> str:
    if (folder / SPEECHBRAIN_RECIPE).exists():
        return "speechbrain"
    try:
        return json.loads((folder / "config.json").read_bytes()).get("model_type", "unknown")
    except (OSError, ValueError):
        return "unknown"


def _lacking(folder: Path) -> list[str]:
    """The files that the model needs and the folder does not have."""
    family, index = model_type(folder), folder / "model.safetensors.index.json"
    if family == "speechbrain":
        needs = [[name] for name in SPEECHBRAIN_PARTS.values()]
    else:
        shards = set(json.loads(index.read_bytes())["weight_map"].values()) if index.exists() else [TORCH_WEIGHTS]
        needs = [["config.json"], *(["model.safetensors", shard] for shard in sorted(shards))]
        if family in ("whisper", "wav2vec2", "omniasr_ctc"):
            needs.append(["preprocessor_config.json", "processor_config.json"])
        if family != "wav2vec2":
            needs.append(["tokenizer.json", "merges.txt", "vocab.txt"])
    return [names[0] for names in needs if not any((folder / name).exists() for name in names)]


def find_model(model: str) -> Path | None:
    """The model's folder, if all of it is on this machine. The network is not used."""
    folder = Path(model)
    if not folder.is_absolute():
        try:
            known = [try_to_load_from_cache(model, name) for name in ("config.json", SPEECHBRAIN_RECIPE)]
        except HFValidationError:
            return None
        folder = next((Path(file).parent for file in known if isinstance(file, str)), folder)
    return folder if folder.is_absolute() and not _lacking(folder) else None


def _download(model: str) -> Path:
    try:
        folder = Path(snapshot_download(model, allow_patterns=FILE_PATTERNS))
        if "model.safetensors" in _lacking(folder):
            snapshot_download(model, allow_patterns=TORCH_WEIGHTS)
    except (OSError, HfHubHTTPError, HFValidationError) as error:
        raise XferError(
            f"Cannot download the model '{model}' ({str(error).strip().splitlines()[0]}). Check the name, "
            "or copy the model to a folder and give that folder's path in place of the name."
        ) from error
    return folder


def fetch_model(model: str) -> Path:
    """The model's folder. A downloaded model is never updated, so results do not shift with the hub."""
    folder = find_model(model) or (Path(model) if Path(model).is_absolute() else _download(model))
    if lacking := _lacking(folder):
        raise XferError(f"'{model}' is not a complete model: it lacks {', '.join(lacking)}.")
    return folder
