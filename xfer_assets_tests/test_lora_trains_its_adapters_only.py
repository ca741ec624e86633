import json

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import WhisperForConditionalGeneration

from xfer_assets.asr.loading import load_recogniser, make_trainable
from xfer_assets.asr.recogniser import Weights
from xfer_assets.errors import XferError
from xfer_assets.study.training import Training
from xfer_assets_tests.making import descend

QUICK = {"epochs": 4, "learning_rate": 0.02, "precision": "fp32"}


def adapted(start, clips, **settings):
    model = load_recogniser(start, "sw", "compact")
    return make_trainable(model, clips, "lora", Training(**{"lora_rank": 2} | settings), start, str(start.model))


@pytest.mark.parametrize("checkpointing", [False, True])
def test_each_intended_adapter_moves_and_nothing_else_does(small, spoken, checkpointing):
    model = adapted(Weights(small["large-v3"]), spoken, gradient_checkpointing=checkpointing)
    before = {name: weight.clone() for name, weight in model.module.state_dict().items()}
    passes = []
    model.module.model.encoder.layers[3].fc1.register_forward_hook(lambda *_: passes.append(torch.is_grad_enabled()))
    descend(model, spoken, weight_decay=0, **QUICK)
    assert sum(passes) == 4 * (1 + checkpointing)
    attention = ("q_proj", "v_proj", "out_proj")
    both = [*(f"self_attn.{name}" for name in attention), "fc1", "fc2"]
    layers = [f"encoder.layers.3.{name}" for name in both]
    layers += [f"decoder.layers.0.{name}" for name in [*both, *(f"encoder_attn.{name}" for name in attention)]]
    moved = {name for name, weight in model.module.state_dict().items() if not torch.equal(weight, before[name])}
    assert moved == {f"model.{layer}.lora_{side}.default.weight" for layer in layers for side in "AB"}


@pytest.mark.parametrize("family", ["large-v3", "xls-r", "omniasr"])
def test_two_stages_are_stored_as_one_adapter_to_the_pretrained_model(small, family, spoken, tmp_path):
    start = Weights(small[family])
    for stage, (rank, clips) in enumerate([(2, spoken[:2]), (3, spoken[2:])]):
        model = adapted(start, clips, lora_rank=rank, lora_frozen_layers=1)
        descend(model, clips, **QUICK)
        model.save(tmp_path / str(stage))
        start = Weights(small[family], tmp_path / str(stage))
    reloaded = load_recogniser(start, "sw", "compact")
    model.module.eval()
    model.rely_on(model.derive())
    torch.testing.assert_close(reloaded.loss(spoken[2:]).mean, model.loss(spoken[2:]).mean)
    assert json.loads((start.adapter / "adapter_config.json").read_text())["r"] == 5
    assert [path.name for path in start.adapter.glob("*.safetensors")] == ["adapter_model.safetensors"]
    assert all("lora_" in name or "_head." in name for name in load_file(start.adapter / "adapter_model.safetensors"))
    if family == "large-v3":
        plain = PeftModel.from_pretrained(WhisperForConditionalGeneration.from_pretrained(start.model), start.adapter)
        torch.testing.assert_close(plain.merge_and_unload().state_dict(), reloaded.module.state_dict())


def test_a_misspelt_module_is_named(small_whisper, spoken):
    with pytest.raises(XferError, match="Did you mean 'q_proj'"):
        adapted(Weights(small_whisper), spoken, lora_modules=["qproj"])
