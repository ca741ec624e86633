"""LoRA through peft. Each stage trains a new adapter, on a model into which the earlier ones are merged."""

import re
from dataclasses import replace
from pathlib import Path

import torch
from peft import LoraConfig, PeftModel, get_peft_model_state_dict, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from peft.utils import SAFETENSORS_WEIGHTS_NAME
from safetensors.torch import load_file, save_file

from xfer_assets.asr.recogniser import Recogniser
from xfer_assets.errors import XferError, suggest
from xfer_assets.study.training import Training

# The feed-forward layers go by Whisper's names in every family.
_WHISPER_NAMES = {"intermediate_dense": "fc1", "output_dense": "fc2"}
_IN_LAYER = re.compile(r"(?P<stack>.*)\.layers\.(?P<depth>\d+)\.(?:.*\.)?(?P<name>\w+)")
_PEFT_PREFIX = "base_model.model."


def _targets(module: torch.nn.Module, settings: Training) -> list[str]:
    linear = [name for name, layer in module.named_modules() if isinstance(layer, torch.nn.Linear)]
    kinds = {
        found: _WHISPER_NAMES.get(found["name"], found["name"]) for found in map(_IN_LAYER.fullmatch, linear) if found
    }
    for name in set(settings.lora_modules) - set(kinds.values()):
        raise XferError(f"`lora_modules`: the model has no '{name}'. {suggest(name, dict.fromkeys(kinds.values()))}")
    targets = [
        found[0]
        for found, kind in kinds.items()
        if kind in settings.lora_modules
        and (found["stack"].endswith("decoder") or int(found["depth"]) >= settings.lora_frozen_layers)
    ]
    if not targets:
        raise XferError(f"`lora_frozen_layers: {settings.lora_frozen_layers}` leaves no layer to adapt.")
    return targets


class Adapter:
    def __init__(self, recogniser: Recogniser, settings: Training, base_name: str, earlier: Path | None) -> None:
        assert settings.lora_rank, "defaults are filled in before training"
        self._module, self._head_name, self._earlier = recogniser.module, recogniser.head_name, earlier
        self._base_name = base_name
        self._config = LoraConfig(
            r=settings.lora_rank,
            lora_alpha=settings.lora_alpha,
            lora_dropout=settings.lora_dropout,
            target_modules=_targets(self._module, settings),
        )
        inject_adapter_in_model(self._config, self._module)
        for layer in self._module.modules():
            if isinstance(layer, LoraLayer):
                # Under autocast, peft would copy every input to fp32 only for it to be copied back.
                layer.cast_input_dtype_enabled = False
        if self._head_name:
            getattr(self._module, self._head_name).requires_grad_(True)

    def save_pretrained(self, folder: Path) -> None:
        """One adapter to the pretrained model, whose rank is the sum of the stages': B1 A1 + B2 A2 = [B1 B2][A1; A2].

        The last stage's adapter alone would load on the pretrained model without complaint, and be wrong.
        """
        earlier = load_file(self._earlier / SAFETENSORS_WEIGHTS_NAME) if self._earlier else {}
        scale, weights, rank = self._config.lora_alpha / self._config.r, {}, 0
        for name, weight in get_peft_model_state_dict(self._module, save_embedding_layers=False).items():
            key, is_b = _PEFT_PREFIX + name, ".lora_B." in name
            parts = [*([earlier[key]] if earlier else []), weight.cpu() * (scale if is_b else 1)]
            weights[key] = torch.cat(parts, dim=int(is_b))
            rank = weights[key].shape[int(is_b)]
        heads = [self._head_name] if self._head_name else []
        for head in heads:
            weights |= getattr(self._module, head).state_dict(prefix=f"{_PEFT_PREFIX}{head}.")
        config = replace(self._config, r=rank, lora_alpha=rank, modules_to_save=heads or None, inference_mode=True)
        config.base_model_name_or_path = self._base_name
        config.save_pretrained(str(folder))
        save_file(weights, folder / SAFETENSORS_WEIGHTS_NAME)


def merge_adapter(recogniser: Recogniser, folder: Path) -> None:
    recogniser.spell_like(folder)
    recogniser.module = PeftModel.from_pretrained(recogniser.module, folder, torch_device="cpu").merge_and_unload()
