import math
from contextlib import nullcontext

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.nn.utils import clip_grad_norm_, parameters_to_vector

from xfer_assets.asr.kernels import cross_entropy, dropout, inference
from xfer_assets.asr.mixed_adamw import MixedAdamW
from xfer_assets.asr.packing import _attend_within_clip


@pytest.fixture(scope="module", params=[math.inf, 8], ids=["avx512", "avx2"])
def either_processor(request):
    """Each has its own choice of library, and both run anywhere."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("xfer_assets.asr.kernels._MAX_FP32_ROWS", request.param)
        yield


@given(st.integers(1, 40), st.integers(2, 300), st.sampled_from([1, 100]))
def test_cross_entropy_and_its_gradient(rows, tokens, scale):
    torch.manual_seed(rows)
    logits, targets = (scale * torch.randn(rows, tokens)).requires_grad_(), torch.randint(tokens, (rows,))
    losses = [0.3 * loss(logits, targets) for loss in (cross_entropy, functional.cross_entropy)]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in losses))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    ("frames", "causal", "biased"),
    [(7, True, False), *((frames, False, biased) for frames in (7, 320, 720) for biased in (False, True))],
)
@pytest.mark.usefixtures("either_processor")
def test_attention(frames, causal, biased, dtype):
    torch.manual_seed(0)
    query, key, value = torch.randn(3, frames, 2, 16, dtype=dtype).transpose(1, 2)
    bias = torch.randint(4, (frames,)).log().to(dtype) if biased else None
    with torch.no_grad():
        mask = bias[None] if biased else None
        expected = functional.scaled_dot_product_attention(query, key, value, mask, is_causal=causal, scale=0.25)
        found = _attend_within_clip(query, key, value, bias, causal, 0, 0.25)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-5 if dtype == torch.float32 else 0.02)


@pytest.mark.usefixtures("either_processor")
@given(st.integers(1, 10), st.integers(1, 5), st.integers(0, 2), st.integers(60, 90), st.sampled_from([1, 2]))
def test_convolutions_and_their_norm_in_inference(size, stride, padding, samples, groups):
    torch.manual_seed(samples)
    first, norm = torch.nn.Conv1d(1, 8, size, stride, padding, bias=False), torch.nn.GroupNorm(8, 8)
    torch.nn.init.normal_(norm.bias)
    last = torch.nn.utils.parametrizations.weight_norm(torch.nn.Conv1d(8, 4, 3, 2, padding, groups=groups), dim=2)
    model, wave = torch.nn.Sequential(first, norm, last), torch.randn(1, 1, samples)
    expected = model(wave)
    with inference(model, torch.device("cpu")):
        assert "forward" in vars(last)
        torch.testing.assert_close(model(wave), expected)


@pytest.mark.usefixtures("either_processor")
def test_inference_follows_the_weights_each_time_and_leaves_the_model_trainable():
    torch.manual_seed(0)
    layer, states = torch.nn.Linear(24, 40), torch.randn(2, 24, 5).mT
    for _ in range(2):
        expected = layer(states)
        with inference(layer, torch.device("cpu")):
            for rows in 1, 2, 1:
                torch.testing.assert_close(layer(states[:rows]), expected.detach()[:rows])
        layer.weight.data += 1
    assert expected.requires_grad


def test_dropout_has_its_rate_keeps_the_mean_and_follows_pytorchs_seed():
    def draws():
        torch.manual_seed(0)
        return [dropout(torch.ones(999, 201), 0.1) for _ in range(2)]

    first, second = draws()
    assert ((first == 0).float().mean().item(), first.mean().item()) == pytest.approx((0.1, 1), abs=0.003)
    assert not first.equal(second) and second.equal(draws()[1])


@pytest.mark.parametrize("max_norm", [1e-3, 1e3])
def test_adamw_with_bf16_copies_moves_the_weights_as_autocast_does(max_norm, monkeypatch):
    monkeypatch.setattr("xfer_assets.asr.mixed_adamw.MIN_SIZE", 300)
    monkeypatch.setattr("xfer_assets.asr.mixed_adamw.PIECE", 100)

    def moves(is_mixed):
        torch.manual_seed(0)
        table, twice, skipped, small, head = layers = torch.nn.ModuleList(
            [torch.nn.Embedding(50, 16, sparse=True), *(torch.nn.Linear(16, size) for size in (32, 32, 16, 50))]
        )
        head.weight, options = table.weight, {"lr": 1e-3, "weight_decay": 0.1, "eps": 1e-4}
        start, groups = parameters_to_vector(layers.parameters()).detach(), [{"params": list(layers.parameters())}]
        optimizer = MixedAdamW(layers, groups, **options) if is_mixed else torch.optim.AdamW(groups, **options)
        norms = []
        for step, ids in enumerate(torch.randint(50, (4, 2, 30))):
            with optimizer.copies_in_place() if is_mixed else nullcontext(), torch.autocast("cpu", torch.bfloat16):
                hidden = twice(table(ids)) + twice(torch.ones(16)[None]) + (skipped(table(ids)) if step != 2 else 0)
                functional.cross_entropy(head(small(hidden[..., :16])).mT, ids.roll(1)).backward()
            norms.append(optimizer.clip(max_norm) if is_mixed else clip_grad_norm_(layers.parameters(), max_norm))
            optimizer.step()
            optimizer.zero_grad()
        return torch.stack(norms), parameters_to_vector(layers.parameters()).detach() - start

    for found, expected in zip(moves(True), moves(False), strict=True):
        assert (found - expected).norm() < 0.02 * expected.norm()
