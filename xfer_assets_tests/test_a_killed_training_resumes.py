import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from xfer_assets.asr.descent import Descent
from xfer_assets.asr.recogniser import Weights
from xfer_assets_tests.making import fit

SETTINGS = {"epochs": 2, "batch_size": 1, "evaluate_every": 3, "schedule": "cosine", "lora_frozen_layers": 0}


@pytest.mark.parametrize(
    ("family", "method", "changes"),
    [
        ("whisper", "full", {"learning_rate": [1e-3, 2e-3], "bpe_dropout": 0.5}),
        ("whisper", "lora", {"effective_batch_size": 2, "epochs": 4}),
        ("wav2vec2", "full", {"learning_rate": 1e-5, "optimizer": "adamw_8bit"}),
        ("xls-r", "scratch", {"learning_rate": 1e-9, "epochs": 9, "patience": 2}),
    ],
)
def test_it_ends_with_the_weights_of_an_uninterrupted_run(
    small, family, method, changes, spoken, tmp_path, monkeypatch
):
    def run(name):
        outcome = fit(
            Weights(small[family]), spoken, tmp_path / name, method, validation=spoken[3:], **SETTINGS | changes
        )
        (weights,) = (tmp_path / name / "model").glob("*.safetensors")
        return outcome.history.drop(columns="seconds"), outcome.losses, load_file(weights)

    history, losses, weights = run("whole")
    take_step, calls = Descent.take_step, []

    def dying(descent):
        calls.append(descent.step)
        if len(calls) % 6 == 0:
            raise KeyboardInterrupt
        return take_step(descent)

    monkeypatch.setattr(Descent, "take_step", dying)
    monkeypatch.setattr("xfer_assets.asr.resuming.Checkpoint.is_due", True)
    for _ in range(len(losses) // 5):
        with pytest.raises(KeyboardInterrupt):
            run("killed")
        assert [path.name for path in (tmp_path / "killed" / "workspace").iterdir()] == ["checkpoint.pt"]
    resumed = run("killed")
    assert len(calls) == len(losses) + len(losses) // 5 > len(losses)
    pd.testing.assert_frame_equal(resumed[0], history, check_exact=True)
    pd.testing.assert_frame_equal(resumed[1], losses, check_exact=True)
    torch.testing.assert_close(resumed[2], weights, rtol=0, atol=0)
    if "patience" in changes:
        assert len(losses) == 9
