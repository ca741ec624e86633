"""AdamW for bf16 on a CPU, where stepping a large weight is bound by the traffic to memory.

Autocast converts each weight at every step, and its gradient back, into newly allocated tensors. Here each large weight
keeps a copy and a gradient in bf16. The gradient is converted, applied and copied back by pieces that fit the cache.
"""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import torch

from xfer_assets.asr.kernels import forwards_replaced, linear

PIECE = 2**18
# Smaller weights are stepped faster all together.
MIN_SIZE = 2**17


class _Copy:
    def __init__(self, weight: torch.Tensor) -> None:
        self.weight = weight.detach().bfloat16()
        self.gradient, self.has_gradient = torch.empty_like(self.weight), False


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, copy: _Copy, _weight: torch.Tensor, bias: torch.Tensor | None, states: torch.Tensor
    ) -> Any:
        """The weight is named so that autograd comes back here, even if nothing else needs a gradient."""
        context.copy = copy
        context.save_for_backward(rounded := states.bfloat16())
        return linear(rounded, copy.weight, None if bias is None else bias.bfloat16())

    @staticmethod
    def backward(context: Any, outer: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        copy, (states,), rows = context.copy, context.saved_tensors, outer.flatten(end_dim=-2)
        copy.gradient.addmm_(rows.T, states.flatten(end_dim=-2), beta=int(copy.has_gradient))
        copy.has_gradient, (*_, of_bias, of_states) = True, context.needs_input_grad
        return None, None, rows.sum(dim=0) if of_bias else None, outer @ copy.weight if of_states else None


class MixedAdamW(torch.optim.AdamW):
    """Its arithmetic and its state are those of its parent."""

    def __init__(self, module: torch.nn.Module, groups: list[dict[str, Any]], **options: Any) -> None:
        super().__init__(groups, fused=True, **options)
        layers = [layer for layer in module.modules() if type(layer) is torch.nn.Linear]
        self._layers = [layer for layer in layers if layer.weight.requires_grad and layer.weight.numel() >= MIN_SIZE]
        self._copies = {layer.weight: _Copy(layer.weight) for layer in self._layers}
        self._converted, self._excess = torch.empty(PIECE), torch.ones(())

    def copies_in_place(self) -> AbstractContextManager[None]:
        return forwards_replaced(
            {
                layer: partial(_Product.apply, self._copies[layer.weight], layer.weight, layer.bias)
                for layer in self._layers
            }
        )

    @torch.no_grad()
    def clip(self, max_norm: float) -> torch.Tensor:
        """The gradient's norm. The copies' gradients are scaled only as they are applied."""
        norms = []
        for weight, copy in self._copies.items():
            # An embedding that is tied to the output layer has a few rows to add.
            if weight.grad is not None:
                copy.gradient += weight.grad.coalesce().bfloat16()
                weight.grad = None
            # By rows, which threads can share, and whose rounding evens out.
            norms += [torch.linalg.vector_norm(copy.gradient, dim=1).float()] * copy.has_gradient
        others = [weight for group in self.param_groups for weight in group["params"] if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm([*norms, *(weight.grad for weight in others)])
        torch.nn.utils.clip_grads_with_norm_(others, max_norm, norm)
        self._excess = (norm / max_norm).clamp(min=1)
        return norm

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        super().step()
        for group in self.param_groups:
            options = {key: group[key] for key in ("lr", "weight_decay", "eps", "amsgrad", "maximize")}
            options |= {"beta1": group["betas"][0], "beta2": group["betas"][1], "grad_scale": self._excess}
            for weight in group["params"]:
                if (copy := self._copies.get(weight)) and copy.has_gradient:
                    self._apply(weight, copy, options)

    def _apply(self, weight: torch.Tensor, copy: _Copy, options: dict[str, Any]) -> None:
        if not (state := self.state[weight]):
            state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight), exp_avg_sq=torch.zeros_like(weight))
        state["step"] += 1
        tensors = weight, copy.weight, copy.gradient, state["exp_avg"], state["exp_avg_sq"]
        for exact, rounded, gradient, mean, square in zip(
            *(each.view(-1).split(PIECE) for each in tensors), strict=True
        ):
            converted = self._converted[: len(exact)].copy_(gradient)
            torch._fused_adamw_([exact], [converted], [mean], [square], [], [state["step"]], **options)
            rounded.copy_(exact)
        copy.has_gradient = False

    @torch.no_grad()
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """The weights must have been restored first."""
        super().load_state_dict(state_dict)
        for weight, copy in self._copies.items():
            copy.weight.copy_(weight)
