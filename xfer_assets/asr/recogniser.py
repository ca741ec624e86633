"""What the training loop and the decoder need from a model family."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import torch

    from xfer_assets.asr.lora import Adapter


class Clip(NamedTuple):
    audio: Path
    duration: float
    text: str


class Hypothesis(NamedTuple):
    text: str
    looped: bool
    """A repetition was taken out of it, or it ran to its length bound."""


class Loss(NamedTuple):
    mean: "torch.Tensor"
    weight: int
    """How many tokens or clips it is the mean of."""


class Weights(NamedTuple):
    """A whole model's folder, and the folder of any LoRA adapter to it."""

    model: Path
    adapter: Path | None = None


class Recogniser(ABC):
    module: Any
    """A transformers model."""
    processor: Any
    adapter: "Adapter | None" = None
    head_name: str | None = None
    """The output layer, in a family that makes one for each language."""

    @abstractmethod
    def can_learn(self, clip: Clip) -> bool:
        """Whether the model is able to produce this clip's text at all."""

    def learn_to_spell(self, texts: Sequence[str]) -> None:  # noqa: B027
        """Get ready to train on these texts."""

    def freeze_convolutions(self) -> None:  # noqa: B027
        """In a family whose first layers are best left as they were pretrained."""

    def spell_like(self, folder: Path) -> None:  # noqa: B027
        """Take the vocabulary that was saved with an adapter."""

    def derive(self) -> Sequence[Any]:
        """What `loss` needs that follows slowly from the weights, as plain values that a checkpoint can hold."""
        return ()

    def rely_on(self, derived: Sequence[Any]) -> None:  # noqa: B027
        """Have `loss` use this, and not derive its own."""

    @abstractmethod
    def loss(self, clips: Sequence[Clip]) -> Loss: ...

    @abstractmethod
    def decode(self, clips: Sequence[Clip]) -> Iterator[tuple[int, Hypothesis]]:
        """Greedy transcripts with their clips' positions, in whichever order is fastest."""

    def forbid_loops(self, texts: Sequence[str]) -> None:  # noqa: B027
        """Have the saved folder stop repetition that these texts show to be unnatural, in a family that can loop."""

    def save(self, folder: Path) -> None:
        """An ordinary transformers folder or, while an adapter is trained, an ordinary peft one."""
        (self.adapter or self.module).save_pretrained(folder)
        self.processor.save_pretrained(folder)
