"""What a model's frozen first layers make of each training clip, which is the same in every epoch."""

from collections.abc import Callable
from pathlib import Path

import torch

from xfer_assets.asr.recogniser import Clip

MAX_BYTES = 2**30


class FrozenFront:
    def __init__(self) -> None:
        self._kept, self._bytes = dict[Path, torch.Tensor](), 0

    def of(self, clip: Clip, compute: Callable[[Clip], torch.Tensor], device: torch.device) -> torch.Tensor:
        """Each clip is computed alone, so a resumed run gets the same bits."""
        if clip.audio in self._kept:
            return self._kept[clip.audio].to(device)
        states = compute(clip)
        if not states.requires_grad and self._bytes + states.nbytes <= MAX_BYTES:
            self._kept[clip.audio], self._bytes = states.cpu(), self._bytes + states.nbytes
        return states
