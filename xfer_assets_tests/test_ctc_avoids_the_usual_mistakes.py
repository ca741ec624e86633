import math

import pytest
import torch
from transformers import AutoModelForCTC, AutoProcessor

from xfer_assets.asr.ctc import BLANK, SPACE, UNKNOWN
from xfer_assets.asr.loading import load_recogniser
from xfer_assets.asr.recogniser import Weights
from xfer_assets.corpus import audio
from xfer_assets.errors import NotLearned
from xfer_assets_tests.making import fit, transcripts, write_tones

FAMILIES = ["wav2vec2", "xls-r", "omniasr"]


def load(folder):
    return load_recogniser(Weights(folder), "sw", "compact")


def plain_outputs(folder, clips):
    model, processor = AutoModelForCTC.from_pretrained(folder), AutoProcessor.from_pretrained(folder)
    inputs = [processor(audio=audio.load(clip.audio), sampling_rate=16_000, return_tensors="pt") for clip in clips]
    logits = [model(**each).logits[0] for each in inputs]
    return logits, [processor.decode(each.argmax(-1)) for each in logits]


@pytest.mark.parametrize(("family", "clicks"), [*((family, True) for family in FAMILIES), ("xls-r", False)])
def test_it_learns_doubled_letters_and_clicks_and_plain_transformers_agrees(small, family, clicks, spoken, tmp_path):
    spoken = [clip for clip in spoken if clicks or "|" not in clip.text]
    fit(Weights(small[family]), spoken, tmp_path, epochs=250, learning_rate=0.005, evaluate_every=50, precision="fp32")
    texts = [clip.text for clip in spoken]
    assert transcripts(Weights(tmp_path / "model"), spoken) == texts
    logits, plain = plain_outputs(tmp_path / "model", spoken)
    assert plain == texts
    # Ours come from one batch of unequal clips, and these from each clip alone.
    torch.testing.assert_close(load(tmp_path / "model").logits(spoken), logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("family", "a", "space"), [("wav2vec2", 7, 4), ("omniasr", 5, 4)])
def test_the_head_is_rebuilt_by_symbol_from_training_text_alone(small, family, a, space):
    model = load(small[family])
    head = getattr(model.module, model.head_name)
    model.learn_to_spell(["Za, a!"])
    assert model.symbols == [BLANK, UNKNOWN, "a", "z", SPACE]
    first = getattr(model.module, model.head_name)
    assert torch.equal(first.weight[[0, 2, 4]], head.weight[[0, a, space]])
    model.learn_to_spell(["b z"])
    assert model.symbols == [BLANK, UNKNOWN, "b", "z", SPACE]
    model.learn_to_spell(["b c d z"])
    assert torch.equal(getattr(model.module, model.head_name).weight[model.symbols.index("z")], first.weight[3])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_clip_is_learnable_exactly_when_its_loss_is_finite(small, family, tmp_path):
    model, clip = load(small[family]), write_tones(tmp_path / "short.wav", "ab")
    model.learn_to_spell(["ab"])
    clips = [clip._replace(text=text) for count in range(1, 14) for text in ("a" * count, ("ab" * 7)[:count])]
    learnable = [model.can_learn(each) for each in clips]
    assert learnable == [math.isfinite(model.loss([each]).mean.item()) for each in clips]
    assert set(learnable) == {True, False}


def test_clips_too_short_for_their_text_are_counted_and_add_no_symbol(small, spoken, tmp_path):
    clips = [*spoken, spoken[-1]._replace(text="z" * 20)]
    outcome = fit(Weights(small["xls-r"]), clips, tmp_path, epochs=1, learning_rate=1e-6)
    assert outcome.unlearnable == [4] and "z" not in load(tmp_path / "model").symbols


def test_a_model_without_a_head_writes_nothing(small, spoken):
    assert transcripts(Weights(small["xls-r"]), spoken) == [""] * 4
    assert all(transcripts(Weights(small["omniasr"]), spoken))


def test_an_all_blank_model_is_no_result(small, spoken, tmp_path):
    with pytest.raises(NotLearned, match="blank"):
        fit(Weights(small["xls-r"]), spoken, tmp_path, epochs=12, learning_rate=0.005, evaluate_every=1)
    assert not (tmp_path / "model").exists()


def test_a_checkpoint_without_its_mask_vector_gets_one(small):
    vector = load(small["wav2vec2"]).module.wav2vec2.masked_spec_embed
    assert 0 < vector.min() < vector.max() < 1
