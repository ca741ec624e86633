"""A GPU is given padded batches, and a CPU packed ones. Here both run on whichever device there is."""

from types import SimpleNamespace

import pytest
import torch

from xfer_assets.asr import packing
from xfer_assets.asr.architecture import read_architecture
from xfer_assets.asr.decoding import transcribe
from xfer_assets.asr.descent import trainable
from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.asr.kernels import inference
from xfer_assets.asr.loading import load_recogniser, make_trainable
from xfer_assets.asr.recogniser import Weights
from xfer_assets.study.training import Training
from xfer_assets_tests import small_models
from xfer_assets_tests.making import descend, write_tones


@pytest.fixture
def packed_and_padded(monkeypatch):
    def both(work):
        for pads in False, True:
            monkeypatch.setattr(packing, "prefers_padding", lambda _, pads=pads: pads)
            torch.manual_seed(0)
            yield work()

    return both


@pytest.fixture(scope="module")
def lively_whisper(whisper_tiny, tmp_path_factory):
    """With the usual small weights, what a clip attends to would hardly matter."""
    return small_models.whisper(tmp_path_factory.mktemp("lively"), whisper_tiny, layers=2, init_std=0.3)


@pytest.fixture
def uneven(spoken, tmp_path):
    """Five clips, of which one is so long that the others are mostly padding."""
    return [*spoken, write_tones(tmp_path / "long.wav", "ikua tm|b" * 9)]


@pytest.mark.parametrize(
    ("window", "method", "changes"),
    [
        ("compact", "full", {}),
        ("short", "full", {"effective_batch_size": 4}),
        (30, "full", {"batch_size": 3, "epochs": 1}),
        ("compact", "lora", {"effective_batch_size": 4}),
        ("compact", "lora", {"gradient_checkpointing": True}),
    ],
)
def test_whisper_descends_alike(lively_whisper, uneven, window, method, changes, packed_and_padded):
    given = {"epochs": 3, "batch_size": 2, "learning_rate": 1e-3, "precision": "fp32", "lora_dropout": 0} | changes

    def train():
        start = Weights(lively_whisper)
        settings = Training(lora_frozen_layers=1, **given).for_volume(1, method, read_architecture(lively_whisper))
        model = make_trainable(load_recogniser(start, "sw", window), uneven, method, settings, start, "base")
        before = torch.cat([weight.detach().flatten() for weight in trainable(model).values()])
        losses = descend(model, uneven, **given)
        return losses, torch.cat([weight.detach().cpu().flatten() for weight in trainable(model).values()]) - before

    (expected, moved), (losses, moved_padded) = packed_and_padded(train)
    assert losses == pytest.approx(expected, rel=1e-4)
    assert (moved_padded - moved).norm() < 0.01 * moved.norm()


@pytest.mark.parametrize("window", ["compact", "short", 30])
def test_whisper_writes_alike(lively_whisper, uneven, window, packed_and_padded):
    model = load_recogniser(Weights(lively_whisper), "sw", window)
    expected, found = packed_and_padded(lambda: transcribe(model, uneven, accelerator_for("fp32")))
    assert found == expected and len(set(expected)) > 1


@pytest.mark.parametrize("family", ["wav2vec2", "xls-r", "omniasr"])
def test_ctc_logits_are_alike(small, family, uneven, packed_and_padded):
    model = load_recogniser(Weights(small[family]), "sw", "compact")
    model.learn_to_spell([clip.text for clip in uneven])
    with inference(model.module, accelerator_for("fp32").device):
        torch.testing.assert_close(*packed_and_padded(lambda: model.logits(uneven)), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("card_bytes", "rows"), [(1, 1), (32e6, 10), (80e9, 128)])
def test_a_gpu_decodes_as_many_clips_as_fit(lively_whisper, spoken, card_bytes, rows, monkeypatch):
    """A row's keys and values take 2 × 2 layers × (448 + 1,500) places × 16 values × 4 bytes, or 0.5 MB."""
    model = load_recogniser(Weights(lively_whisper), "sw", 30)
    monkeypatch.setattr(type(model.module), "device", torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=card_bytes))
    assert model._decoding_batch(spoken) == rows
