import gc
import weakref

import pytest
import torch
from safetensors.torch import load_file
from transformers import pipeline

from xfer_assets.asr.architecture import Architecture
from xfer_assets.asr.descent import Descent, trainable
from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.asr.loading import load_recogniser
from xfer_assets.asr.recogniser import Clip, Hypothesis, Loss, Recogniser, Weights
from xfer_assets.asr.training import Job, train
from xfer_assets.corpus import audio
from xfer_assets.errors import NotLearned
from xfer_assets.study.training import Training
from xfer_assets_tests.making import fit, transcripts


class Scripted(Recogniser):
    """A recogniser of another family, whose transcripts follow a script."""

    def __init__(self, script, losses):
        self.module, self.script, self.losses = torch.nn.Linear(1, 1), script, losses

    def can_learn(self, clip):
        return True

    def loss(self, clips):
        weight = self.module.weight.sum()
        return Loss(weight - weight.detach() + (self.losses.pop(0) if self.losses else 1), 1)

    def decode(self, clips):
        Scripted.said_by[self.module.weight.item()] = said = self.script.pop(0)
        yield from enumerate(Hypothesis(text, False) for text in said.split("|"))

    def save(self, folder):
        (folder / "checkpoint").write_text(Scripted.said_by[self.module.weight.item()])


@pytest.fixture
def follow(tmp_path):
    def run(script, losses=(), heard=1, **settings):
        Scripted.said_by, clips, losses = {}, [Clip(tmp_path, 1, "ka 0")] * 2, list(losses)
        settings = Training(**{"epochs": len(script), "learning_rate": 0.1, "warmup": 0} | settings)
        job = Job(lambda: Scripted(script, losses), clips, clips[:heard], settings, 0, accelerator_for("fp32"))
        return train(job, tmp_path, tmp_path).history, (tmp_path / "checkpoint").read_text()

    return run


def test_the_checkpoint_with_the_lowest_validation_wer_is_kept(follow):
    history, kept = follow(["no no", "mum 0", "ta 0", "ka 0 0 0"])
    assert history["validation_wer"].tolist() == [100, 50, 50, 100]
    assert (history["chosen"].tolist(), kept) == ([False, False, True, False], "ta 0")


def test_one_rambling_transcript_does_not_choose_the_checkpoint(follow):
    history, kept = follow(["ta 0|ta 1", "ka 0|ka ma na ta ku mu"], heard=2)
    assert (history["validation_wer"].tolist(), kept[:4]) == ([75, 125], "ka 0")


def test_evaluation_every_n_steps_includes_the_last(follow):
    history, _ = follow(["a"] * 3, epochs=4, batch_size=1, evaluate_every=3)
    assert history[["step", "epoch"]].to_numpy().tolist() == [[3, 2], [6, 3], [8, 4]]


def test_patience_runs_from_the_best_checkpoint_and_waits_out_a_blank_start(follow):
    history, kept = follow(["", "", "", "no no", "ta 0", "no no", "no no", "ka 0"], patience=2)
    assert (len(history), kept) == (7, "ta 0")


def test_a_blank_checkpoint_does_not_beat_one_that_inserts(follow):
    assert follow(["", "a b c d"])[1] == "a b c d"


def test_the_grid_is_decided_on_validation_and_a_failed_trial_is_out(follow):
    script = ["no no", "ta 0", "ka 0", "", "no no", "mum 0"]
    history, kept = follow(script, epochs=2, learning_rate=[0.1, 0.5, 0.03])
    assert (kept, history.loc[history["chosen"], "learning_rate"].item()) == ("ta 0", 0.1)
    assert history["failed"].tolist() == [False, False, True, True, False, False]


@pytest.mark.parametrize("last_loss", [float("nan"), float("inf"), 50])
def test_a_diverged_training_is_an_error(follow, last_loss):
    with pytest.raises(NotLearned, match="diverged"):
        follow(["ta 0", "ta 0"], losses=[2, last_loss])


@pytest.mark.parametrize(("schedule", "after_three_quarters"), [("linear", 0.25), ("cosine", 0.1464)])
def test_the_rate_warms_up_and_follows_its_schedule(schedule, after_three_quarters, tmp_path):
    settings, model = (
        Training(epochs=10, learning_rate=1, warmup=0.2, weight_decay=0, schedule=schedule),
        Scripted([], []),
    )
    descent, moves = Descent(model, [None], settings, settings.trials[0], 0, accelerator_for("fp32")), []
    for _ in range(10):
        before = model.module.weight.item()
        descent.take_step()
        moves.append(before - model.module.weight.item())
    assert [*moves[:3], moves[8]] == pytest.approx([0, 0.5, 1, after_three_quarters], abs=1e-3)


def test_accumulation_gives_the_gradient_of_the_whole_batch(small_whisper, spoken, monkeypatch):
    monkeypatch.setattr("xfer_assets.asr.descent.MAX_GRADIENT_NORM", 1e9)

    def first_moments(batch_size):
        settings = Training(epochs=1, learning_rate=1e-3, batch_size=batch_size, effective_batch_size=4)
        model = load_recogniser(Weights(small_whisper), "sw", "compact")
        descent = Descent(model, spoken, settings, settings.trials[0], 0, accelerator_for("fp32"))
        return descent.take_step(), [state["exp_avg"] for state in descent.state()["optimizer"]["state"].values()]

    torch.testing.assert_close(first_moments(3), first_moments(4), rtol=1e-4, atol=1e-7)


def test_labels_past_448_tokens_leave_training_and_are_counted_but_still_scored(small_whisper, spoken, tmp_path):
    longest, too_long = (spoken[0]._replace(text=" ".join(["a"] * words)) for words in (443, 444))
    outcome = fit(
        Weights(small_whisper), [longest, too_long], tmp_path, validation=[too_long], epochs=1, learning_rate=1e-4
    )
    assert outcome.unlearnable == [1]
    assert outcome.history["validation_wer"][0] > 90


def test_a_seed_fixes_the_weights_and_every_learned_weight_moves(small_whisper, spoken, tmp_path):
    def weights(seed, method="full", rate=1e-3):
        fit(
            Weights(small_whisper),
            spoken,
            tmp_path,
            method,
            seed,
            spoken[3:],
            epochs=2,
            batch_size=2,
            learning_rate=rate,
        )
        return {name: weight.clone() for name, weight in load_file(tmp_path / "model" / "model.safetensors").items()}

    def unchanged(left, right):
        return {name for name in left if torch.equal(left[name], right[name])}

    first, pretrained = weights(0), load_file(small_whisper / "model.safetensors")
    sinusoids, embeddings = {"model.encoder.embed_positions.weight"}, "model.decoder.embed_tokens.weight"
    assert unchanged(first, weights(0)) == set(first)
    assert unchanged(first, weights(1)) == unchanged(first, pretrained) == sinusoids
    scratch = weights(1, "scratch", rate=1e-9)
    assert sinusoids <= unchanged(scratch, pretrained)
    assert abs(torch.cosine_similarity(scratch[embeddings].flatten(), pretrained[embeddings].flatten(), dim=0)) < 0.01


def test_large_v3_trains_on_128_mel_bins_with_its_own_token_ids(small, spoken, tmp_path):
    start, clips = Weights(small["large-v3"]), spoken[3:]
    model = load_recogniser(start, "yue", "compact")
    assert (model.features(audio.load(clips[0].audio), 1).shape[1], model.prefix) == (128, [50258, 50358, 50360, 50364])
    fit(start, clips, tmp_path, epochs=60, learning_rate=0.03, evaluate_every=60, bpe_dropout=0)
    assert transcripts(Weights(tmp_path / "model"), clips) == ["ta"]
    plain = pipeline("automatic-speech-recognition", tmp_path / "model")
    written = []
    plain.model.model.decoder.embed_tokens.register_forward_hook(lambda _, ids, __: written.append(ids[0].tolist()))
    plain(audio.load(clips[0].audio), generate_kwargs={"num_beams": 1, "max_new_tokens": 2})
    assert written[0] == [load_recogniser(start, "sw", "compact").prefix]


def test_settings_follow_the_volume_and_the_model():
    tiny, large, xls_r = Architecture(384, 4, 4), Architecture(1280, 32, 32), Architecture(1024, 24)
    given = Training(epochs=7, up_to_hours={10: {"epochs": 2}, 1: {"patience": 3}})
    resolved = [given.for_volume(hours, "full", tiny) for hours in (0.5, 1, 1.1, 70)]
    assert [(each.epochs, each.patience) for each in resolved] == [((7,), 3), ((7,), 3), ((2,), None), ((2,), None)]
    assert [Training().for_volume(hours, "lora", tiny).lora_rank for hours in (1, 10, 70)] == [16, 32, 64]
    assert Training().for_volume(1, "full", large).trials == [(pytest.approx(1.8e-5), 5)]
    assert Training().for_volume(1, "full", large).gradient_checkpointing
    assert Training().for_volume(1, "full", xls_r).trials == [(1e-4, 20)]


@pytest.mark.skipif(torch.accelerator.is_available(), reason="this is about the CPU")
@pytest.mark.parametrize(("flag", "precision"), [("avx512_bf16", "bf16"), ("amx_bf16", "bf16"), ("avx512_f", "no")])
def test_bf16_is_used_only_where_the_processor_has_it(monkeypatch, flag, precision):
    assert torch.cpu.get_capabilities()["architecture"] != "x86_64" or flag in torch.cpu.get_capabilities()
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {flag: True})
    assert accelerator_for().mixed_precision == precision


@pytest.mark.parametrize(("family", "method"), [("whisper", "full"), ("whisper", "lora"), ("xls-r", "full")])
def test_a_finished_training_frees_its_weights_at_once(small, family, method, spoken, tmp_path, monkeypatch):
    weights, step = weakref.WeakValueDictionary(), Descent.take_step
    monkeypatch.setattr(Descent, "take_step", lambda self: weights.update(trainable(self._recogniser)) or step(self))
    gc.disable()
    try:
        fit(Weights(small[family]), spoken, tmp_path, method, epochs=1, learning_rate=1e-9, lora_frozen_layers=0)
        # PyTorch's weight norm puts this one small layer in a cycle.
        assert [name for name in weights if "pos_conv_embed" not in name] == []
    finally:
        gc.enable()
