"""What the training loop and the decoder need from a model family."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    import torch


class Clip(NamedTuple):
    audio: Path
    duration: float
    text: str


class Hypothesis(NamedTuple):
    text: str
    looped: bool
    """A repetition was taken out of it, or it ran to its length bound."""


class Recogniser(Protocol):
    @property
    def module(self) -> "torch.nn.Module": ...

    @property
    def default_learning_rate(self) -> float: ...

    def can_learn(self, clip: Clip) -> bool:
        """Whether the model is able to produce this clip's text at all."""

    def loss(self, clips: Sequence[Clip]) -> "torch.Tensor": ...

    def decode(self, clips: Sequence[Clip]) -> Iterator[tuple[int, Hypothesis]]:
        """Greedy transcripts with their clips' positions, in whichever order is fastest."""

    def save(self, folder: Path) -> None: ...
