"""The same arithmetic as PyTorch's, in the forms that a CPU runs faster."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils import parametrize

Forward = Callable[[torch.Tensor], torch.Tensor]

# oneDNN lays weights out for about this many rows, and serves any other number as well.
_USUAL_ROWS = 64
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and bool(torch.cpu.get_capabilities().get("avx2"))
# Without AVX-512, MKL is a sixth faster in fp32, except for the few rows of a decoding step.
_MAX_FP32_ROWS = math.inf if torch.cpu.get_capabilities().get("avx512_f") else _USUAL_ROWS
_HAS_BF16 = _HAS_ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported()
_MIN_ONEDNN_SOFTMAX = 2**18
# Each group of a convolution takes a product of its own.
_MAX_GROUPS = 16


def working_type(tensor: torch.Tensor) -> torch.dtype:
    kind = tensor.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else tensor.dtype


def can_use_onednn(tensor: torch.Tensor) -> bool:
    if not tensor.is_cpu or torch.is_grad_enabled():
        return False
    if working_type(tensor) == torch.bfloat16:
        return _HAS_BF16
    return _HAS_ONEDNN and tensor.shape[:-1].numel() <= _MAX_FP32_ROWS


def onednn_linear(states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """In fp32 PyTorch would use MKL, which on AMD's AVX-512 reaches a third of this rate.

    In bf16 it would first fill the output with the bias, which costs a tenth more.
    """
    return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")


def linear(states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    if can_use_onednn(states) and working_type(states) == weight.dtype:
        return onednn_linear(states.to(weight.dtype), weight.contiguous(), bias)
    return functional.linear(states, weight, bias)


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scores: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(chances := scores.to_mkldnn().softmax(dim=-1).to_dense())
        return chances

    @staticmethod
    def backward(context: Any, outer: torch.Tensor) -> torch.Tensor:
        return torch._softmax_backward_data(outer, context.saved_tensors[0], -1, outer.dtype)


def softmax(scores: torch.Tensor) -> torch.Tensor:
    """In bf16, oneDNN's takes half the time, and less where attention is so sharp that PyTorch's meets denormals."""
    repays = _HAS_BF16 and scores.is_cpu and scores.dtype == torch.bfloat16 and scores.numel() >= _MIN_ONEDNN_SOFTMAX
    return _Softmax.apply(scores) if repays else scores.softmax(dim=-1)


class FixedLinear:
    """A product with weights that will not change, which are converted and laid out once."""

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor | None = None) -> None:
        self._weight, self._bias = weight, bias
        self._forms = dict[bool, tuple[torch.Tensor, torch.Tensor | None]]()

    def _converted(self, for_onednn: bool) -> tuple[torch.Tensor, torch.Tensor | None]:
        weight = self._weight.detach().to(working_type(self._weight))
        bias = None if self._bias is None else self._bias.detach().to(weight.dtype)
        return torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS) if for_onednn else weight, bias

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        if (for_onednn := can_use_onednn(states)) not in self._forms:
            self._forms[for_onednn] = self._converted(for_onednn)
        weight, bias = self._forms[for_onednn]
        return (onednn_linear if for_onednn else functional.linear)(states.to(weight.dtype), weight, bias)


def windows_of(frames: torch.Tensor, layer: Any) -> torch.Tensor:
    """From (time, channels), a row for each of a convolution's outputs. Its weight is then `weight.mT.flatten(1)`."""
    (size,), (stride,), (padding,) = layer.kernel_size, layer.stride, layer.padding
    padded = functional.pad(frames, (0, 0, padding, padding)) if padding else frames
    return padded.contiguous().unfold(-2, size, stride).mT.flatten(-2)


def _as_product(layer: Any) -> Forward:
    """A convolution that leaves time as the outer axis in memory, where the next finds its windows ready."""
    biases = [None] * layer.groups if layer.bias is None else layer.bias.chunk(layer.groups)
    products = list(map(FixedLinear, layer.weight.detach().mT.flatten(1).chunk(layer.groups), biases))

    def forward(states: torch.Tensor) -> torch.Tensor:
        groups = zip(products, states.mT.to(working_type(states)).chunk(layer.groups, dim=-1), strict=True)
        outputs = [product(windows_of(frames, layer).contiguous()) for product, frames in groups]
        return (torch.cat(outputs, dim=-1) if layer.groups > 1 else outputs[0]).mT

    return forward


def _over_time(layer: torch.nn.GroupNorm) -> Forward:
    """With a group for each channel it is a batch norm of one clip's frames, which needs no change of layout."""

    def forward(states: torch.Tensor) -> torch.Tensor:
        (clip,) = states.mT
        return functional.batch_norm(clip, None, None, layer.weight, layer.bias, True, eps=layer.eps).T[None]

    return forward


def _faster_form(layer: Any, device: torch.device) -> Forward | None:
    if type(layer) is torch.nn.Linear:
        return FixedLinear(layer.weight, layer.bias)
    if device.type != "cpu":
        return None
    if parametrize.type_before_parametrizations(layer) is torch.nn.Conv1d:
        return _as_product(layer) if layer.groups <= _MAX_GROUPS and layer.dilation == (1,) else None
    return _over_time(layer) if type(layer) is torch.nn.GroupNorm and layer.num_groups == layer.num_channels else None


@contextmanager
def forwards_replaced(forms: Mapping[Any, Callable[..., Any]]) -> Iterator[None]:
    for layer, form in forms.items():
        layer.forward = form
    try:
        yield
    finally:
        for layer in forms:
            del layer.forward


@contextmanager
def inference(module: torch.nn.Module, device: torch.device) -> Iterator[None]:
    """Run a model whose weights stay as they are. Its convolutions are given one clip at a time."""
    forms = {layer: form for layer in module.to(device).eval().modules() if (form := _faster_form(layer, device))}
    # Not `inference_mode`, under which autocast would convert the other weights again at every step.
    with forwards_replaced(forms), torch.no_grad(), parametrize.cached():
        yield


def dropout(states: torch.Tensor, chance: float) -> torch.Tensor:
    """PyTorch draws a 64-bit float for each value, on one thread. That was a quarter of a wav2vec 2.0 step."""
    if not states.is_cpu or not 0 < chance < 1:
        return functional.dropout(states, chance)
    # Seeded by PyTorch, whose state is what checkpoints restore.
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(states.numel() // 4 + 1).view(np.uint16)
    is_kept = (bits[: states.numel()] >= round(chance * 2**16)).view(np.uint8)
    return states * torch.from_numpy(is_kept).view(states.shape).to(states.dtype) / (1 - chance)


class _Dropout(torch.nn.Dropout):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return dropout(input, self.p) if self.training else input


def prepare_to_train(module: torch.nn.Module, in_bf16: bool) -> None:
    embeddings = {layer.weight for layer in module.modules() if isinstance(layer, torch.nn.Embedding)}
    for layer in module.modules():
        if type(layer) is torch.nn.Dropout:
            layer.__class__ = _Dropout
        # Autocast would convert these at every step. They are never saved, since they did not train.
        is_frozen = isinstance(layer, torch.nn.Linear) and not layer.weight.requires_grad
        if in_bf16 and is_frozen and layer.weight not in embeddings:
            layer.to(torch.bfloat16)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        losses, context.gradient = [], torch.empty_like(logits)
        # A few rows at a time stay in the cache.
        size = 16 if logits.is_cpu else len(logits)
        for rows, wanted, gradient in zip(*(each.split(size) for each in (logits, targets, context.gradient))):  # noqa: B905
            chances, places = rows.log_softmax(dim=1, dtype=torch.float32), (torch.arange(len(rows)), wanted)
            losses.append(-chances[places])
            # Smaller chances would be denormal numbers, which take a hundred times as long.
            chances.clamp_(min=-50).exp_()[places] -= 1
            gradient.copy_(chances)
        return torch.cat(losses).mean()

    @staticmethod
    def backward(context: Any, outer: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.gradient.mul_(outer / len(context.gradient)), None


def cross_entropy(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The mean. Its gradient is found in the same pass, without three fp32 copies of a whole vocabulary's logits."""
    return _CrossEntropy.apply(logits, targets)
