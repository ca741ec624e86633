"""Loading a transformers model, without letting a missing weight pass as a random one."""

from pathlib import Path
from typing import Any

import torch
from transformers.utils import logging

from xfer_assets.errors import XferError


def load_pretrained(kind: Any, folder: Path, optional: tuple[str, ...] = (), **options: Any) -> tuple[Any, set[str]]:
    """The model in fp32, and which of the `optional` weights or layers the folder lacks."""
    logging.disable_progress_bar()
    # The report of a head that is left behind would alarm for nothing.
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        module, report = kind.from_pretrained(folder, dtype=torch.float32, output_loading_info=True, **options)
    finally:
        logging.set_verbosity(verbosity)
    if missing := [key for key in report["missing_keys"] if not set(optional) & set(key.split("."))]:
        raise XferError(f"{folder} lacks {len(missing)} of the model's weights, such as {min(missing)}.")
    return module, {part for key in report["missing_keys"] for part in key.split(".")} & set(optional)


def with_random_weights(module: Any) -> Any:
    """The same architecture, as it was before pre-training."""
    fresh = type(module)(module.config)
    if module.can_generate():
        fresh.generation_config = module.generation_config
    return fresh
