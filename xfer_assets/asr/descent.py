"""Gradient descent, one step at a time. It sees a model only as a `Recogniser`, and moves what requires a gradient."""

import math
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from transformers import get_scheduler

from xfer_assets.asr.kernels import prepare_to_train
from xfer_assets.asr.mixed_adamw import MixedAdamW
from xfer_assets.asr.recogniser import Clip, Recogniser
from xfer_assets.study.training import Training, Trial

MAX_GRADIENT_NORM = 1.0
DERIVE_EVERY = 8


def _optimizer(
    recogniser: Recogniser, settings: Training, learning_rate: float, accelerator: Accelerator
) -> torch.optim.Optimizer:
    weights = trainable(recogniser).values()
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in weights if weight.ndim > 1]},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    options: dict[str, Any] = {"lr": learning_rate, "weight_decay": settings.weight_decay}
    if settings.optimizer == "adamw_8bit":
        from bitsandbytes.optim import AdamW8bit

        return AdamW8bit(groups, **options)
    # The gradients of several passes must be summed in fp32.
    is_one_pass = settings.clips_in_pass >= settings.clips_in_step
    if accelerator.device.type == "cpu" and accelerator.mixed_precision == "bf16" and is_one_pass:
        return MixedAdamW(recogniser.module, groups, **options)
    return torch.optim.AdamW(groups, fused=True, **options)


def trainable(recogniser: Recogniser) -> dict[str, torch.Tensor]:
    return {name: weight for name, weight in recogniser.module.named_parameters() if weight.requires_grad}


def set_weights(recogniser: Recogniser, values: dict[str, torch.Tensor]) -> None:
    with torch.no_grad():
        for name, weight in trainable(recogniser).items():
            weight.copy_(values[name])


class Descent:
    def __init__(
        self,
        recogniser: Recogniser,
        clips: Sequence[Clip],
        settings: Training,
        trial: Trial,
        seed: int,
        accelerator: Accelerator,
        extra_steps: int = 0,
    ) -> None:
        set_seed(seed)
        prepare_to_train(recogniser.module.to(accelerator.device), accelerator.mixed_precision == "bf16")
        self._recogniser, self._clips, self._settings, self._accelerator = recogniser, clips, settings, accelerator
        self._weights = list(trainable(recogniser).values())
        self.steps_in_epoch = math.ceil(len(clips) / settings.clips_in_step)
        self.step, self.steps = 0, trial.epochs * self.steps_in_epoch + extra_steps
        self._optimizer = _optimizer(recogniser, settings, trial.learning_rate, accelerator)
        self._schedule = get_scheduler(
            settings.schedule, self._optimizer, int(settings.warmup * self.steps), self.steps
        )
        self._derived: Sequence[Any] = ()
        self._shuffler, self._shuffles, self._order = np.random.default_rng(seed), 0, np.empty(0, int)

    def _batch(self) -> list[Clip]:
        """It follows from the seed and the step, so a resumed run sees the same clips."""
        epoch, position = divmod(self.step, self.steps_in_epoch)
        while self._shuffles <= epoch:
            self._shuffles, self._order = self._shuffles + 1, self._shuffler.permutation(len(self._clips))
        size = self._settings.clips_in_step
        return [self._clips[index] for index in self._order[position * size : (position + 1) * size]]

    def _find_gradient(self) -> float:
        """Of the batch's loss, which is returned."""
        self._recogniser.module.train()
        if self.step % DERIVE_EVERY == 0:
            with self._accelerator.autocast():
                self._derived = self._recogniser.derive()
            self._recogniser.rely_on(self._derived)
        batch, size = self._batch(), self._settings.clips_in_pass
        means, counts = [], []
        for start in range(0, len(batch), size):
            with self._accelerator.autocast():
                mean, count = self._recogniser.loss(batch[start : start + size])
            means.append(mean.detach())
            counts.append(count)
            # Passes count by their tokens, so the gradient is that of the whole batch. The total is known only later.
            self._accelerator.backward(mean * (count / counts[0]))
        if len(counts) > 1:
            gradients = [weight.grad for weight in self._weights if weight.grad is not None]
            torch._foreach_mul_(gradients, counts[0] / sum(counts))
        return float(np.average(torch.stack(means).tolist(), weights=counts))

    def take_step(self) -> float:
        """The batch's loss, or infinity if that or its gradient is not finite."""
        if isinstance(self._optimizer, MixedAdamW):
            with self._optimizer.copies_in_place():
                loss, norm = self._find_gradient(), self._optimizer.clip(MAX_GRADIENT_NORM)
        else:
            loss, norm = self._find_gradient(), self._accelerator.clip_grad_norm_(self._weights, MAX_GRADIENT_NORM)
        if not math.isfinite(loss + float(norm)):
            return math.inf
        self._optimizer.step()
        self._schedule.step()
        self._optimizer.zero_grad()
        self.step += 1
        return loss

    def state(self) -> dict[str, Any]:
        """Only tensors and plain values, which the weights-only loader reads."""
        name, keys, *rest = np.random.get_state()
        return {
            "step": self.step,
            "weights": {name: weight.detach() for name, weight in trainable(self._recogniser).items()},
            "derived": self._derived,
            "optimizer": self._optimizer.state_dict(),
            "schedule": self._schedule.state_dict(),
            "random": (random.getstate(), (name, np.asarray(keys).tolist(), *rest), torch.get_rng_state()),
            "cuda_random": torch.cuda.get_rng_state_all(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        set_weights(self._recogniser, state["weights"])
        self._derived = state.get("derived", ())
        self._recogniser.rely_on(self._derived)
        self._optimizer.load_state_dict(state["optimizer"])
        self._schedule.load_state_dict(state["schedule"])
        in_python, in_numpy, in_torch = state["random"]
        random.setstate(in_python)
        np.random.set_state(in_numpy)
        torch.set_rng_state(in_torch)
        torch.cuda.set_rng_state_all(state["cuda_random"][: torch.cuda.device_count()])
