import pytest
import torch
from safetensors.torch import load_file

from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.asr.recogniser import Clip, Hypothesis
from xfer_assets.asr.training import train
from xfer_assets.asr.whisper import Whisper
from xfer_assets.errors import XferError
from xfer_assets.study.settings import Training
from xfer_assets_tests.making import write_noise


@pytest.fixture
def clips(tmp_path):
    for index in range(6):
        write_noise(tmp_path / f"{index}.wav")
    return [Clip(tmp_path / f"{index}.wav", 0.5, f"ka {index}") for index in range(6)]


class Scripted:
    """A recogniser of another family, whose transcripts follow a script, one for each epoch."""

    default_learning_rate = 0.1

    def __init__(self, script, scale=1.0):
        self.module, self.script, self.scale = torch.nn.Linear(1, 1), list(script), scale

    def can_learn(self, clip):
        return True

    def loss(self, clips):
        return self.scale * self.module(torch.ones(1)).square().sum()

    def decode(self, clips):
        self.said = self.script.pop(0)
        yield 0, Hypothesis(self.said, False)

    def save(self, folder):
        (folder / "checkpoint").write_text(self.said)


def test_the_checkpoint_with_the_lowest_validation_wer_is_kept(clips, tmp_path):
    model = Scripted(["no no", "mum 0", "ta 0", "ka 0 0 0"])
    outcome = train(model, clips, clips[:1], Training(epochs=4), 0, accelerator_for("fp32"), tmp_path)
    assert outcome.history["validation_wer"].tolist() == [100, 50, 50, 100]
    assert outcome.history["chosen"].tolist() == [False, False, True, False]
    assert (tmp_path / "checkpoint").read_text() == "ta 0"


def test_a_diverged_training_is_an_error(clips, tmp_path):
    with pytest.raises(XferError, match="diverged"):
        train(Scripted([], float("inf")), clips, clips, Training(), 0, accelerator_for("fp32"), tmp_path)


def test_labels_past_448_tokens_leave_training_and_are_counted_but_still_scored(small_whisper, clips, tmp_path):
    model = Whisper(small_whisper, "sw", "short")
    longest, too_long = (clips[0]._replace(text=" ".join(["a"] * words)) for words in (443, 444))
    outcome = train(model, [longest, too_long], [too_long], Training(epochs=1), 0, accelerator_for(), tmp_path / "m")
    assert outcome.unlearnable == [1]
    assert outcome.history["validation_wer"][0] > 90


def test_a_seed_fixes_the_weights_and_every_learned_weight_moves(small_whisper, clips, tmp_path):
    def weights(seed):
        settings = Training(epochs=2, batch_size=2, learning_rate=0.01)
        train(Whisper(small_whisper, "sw", "short", 0.5), clips, clips[:1], settings, seed, accelerator_for(), tmp_path)
        return {name: weight.clone() for name, weight in load_file(tmp_path / "model.safetensors").items()}

    def unchanged(left, right):
        return {name for name in left if torch.equal(left[name], right[name])}

    first, sinusoids = weights(0), {"model.encoder.embed_positions.weight"}
    assert unchanged(first, weights(0)) == set(first)
    assert unchanged(first, weights(1)) == sinusoids
    assert unchanged(first, load_file(small_whisper / "model.safetensors")) == sinusoids


@pytest.mark.skipif(torch.accelerator.is_available(), reason="this is about the CPU")
@pytest.mark.parametrize(("flag", "precision"), [("avx512_bf16", "bf16"), ("amx_bf16", "bf16"), ("avx512_f", "no")])
def test_bf16_is_used_only_where_the_processor_has_it(monkeypatch, flag, precision):
    assert torch.cpu.get_capabilities()["architecture"] != "x86_64" or flag in torch.cpu.get_capabilities()
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {flag: True})
    assert accelerator_for().mixed_precision == precision
