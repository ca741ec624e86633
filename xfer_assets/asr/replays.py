"""CUDA graphs. A GPU finishes a small batch's kernels far sooner than Python can launch them."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch


def wants_fixed_shapes(device: torch.device) -> bool:
    """Whether a few shapes that recur are worth arithmetic on padding."""
    return device.type == "cuda"


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """The default stream cannot be recorded, and cuBLAS keeps a workspace for every other that it meets."""
    return torch.cuda.Stream(device)


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[torch.Tensor]
    output: torch.Tensor


class Replays:
    """Records a function's kernels once for each shape of its inputs, and then launches them all at once.

    It must always be given the same function, which never waits for the GPU and changes other tensors only in place.
    """

    def __init__(self) -> None:
        self._recordings, self._largest = dict[tuple[torch.Size, ...], _Recording](), 0

    @property
    def has_run(self) -> bool:
        return bool(self._largest)

    def __call__(self, function: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> torch.Tensor:
        if not (inputs[0].is_cuda and wants_fixed_shapes(inputs[0].device)):
            return function(*inputs)
        size, shapes = sum(each.numel() for each in inputs), tuple(each.shape for each in inputs)
        is_first = not self.has_run
        if size > self._largest:
            # Recordings share their memory, and smaller ones fit in what a larger one took, but not the reverse.
            self._recordings, self._largest = {}, size
        if is_first:
            return self._warm_up(function, *inputs)
        if shapes not in self._recordings:
            self._recordings[shapes] = self._record(function, [each.clone() for each in inputs])
        graph, recorded_inputs, output = self._recordings[shapes]
        torch._foreach_copy_(recorded_inputs, inputs)
        graph.replay()
        return output.clone()

    def _warm_up(self, function: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> torch.Tensor:
        """What is made on first use, such as gradients and caches, must not be part of a recording."""
        usual, side = torch.cuda.current_stream(), _side_stream(inputs[0].device)
        side.wait_stream(usual)
        with torch.cuda.stream(side):
            output = function(*inputs)
        usual.wait_stream(side)
        return output

    def _record(self, function: Callable[..., torch.Tensor], inputs: list[torch.Tensor]) -> _Recording:
        pool = next((each.graph.pool() for each in self._recordings.values()), None)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), pool, _side_stream(inputs[0].device)):
            return _Recording(graph, inputs, function(*inputs))
