"""PyTorch's `meta` device has no values. But it takes a GPU's branches, and refuses a tensor left on the CPU."""

import pytest
import torch

from xfer_assets.asr.architecture import read_architecture
from xfer_assets.asr.kernels import inference, prepare_to_train
from xfer_assets.asr.loading import load_recogniser, make_trainable
from xfer_assets.asr.recogniser import Weights
from xfer_assets.similarity.encoder import load_encoder
from xfer_assets.study.training import Training

META = torch.device("meta")


@pytest.fixture(autouse=True)
def without_autocast(monkeypatch):
    """Asking about it is an error on this device."""
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)


@pytest.mark.parametrize("method", ["full", "lora"])
@pytest.mark.parametrize("window", ["compact", 30])
def test_whispers_gradient(small_whisper, spoken, window, method, monkeypatch):
    monkeypatch.setattr("xfer_assets.asr.frozen_front.MAX_BYTES", 0)
    start, model = Weights(small_whisper), load_recogniser(Weights(small_whisper), "sw", window)
    settings = Training(lora_frozen_layers=0).for_volume(1, method, read_architecture(small_whisper))
    prepare_to_train(make_trainable(model, spoken, method, settings, start, "base").module.to(META).train(), False)
    model.loss(spoken).mean.backward()
    assert {weight.grad.device for weight in model.module.parameters() if weight.requires_grad} == {META}


@pytest.mark.parametrize("family", ["wav2vec2", "xls-r", "omniasr"])
def test_ctc_logits(small, family, spoken):
    model = load_recogniser(Weights(small[family]), "sw", "compact")
    model.learn_to_spell([clip.text for clip in spoken])
    with inference(model.module, META):
        assert {logits.device for logits in model.logits(spoken)} == {META}


@pytest.mark.parametrize("family", ["whisper", "wav2vec2"])
def test_embeddings(small, family, spoken):
    with inference((encoder := load_encoder(small[family])).module, META):
        assert {states.device for states in encoder.encode(spoken[0]).layers} == {META}
