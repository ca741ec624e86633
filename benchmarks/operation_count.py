"""Count the operations in one forward and backward pass. A GPU must launch each, however little it computes."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import click
import stock_recipe
import torch
from measuring import sample_clips
from torch.utils._python_dispatch import TorchDispatchMode

from xfer_assets.asr.architecture import read_architecture
from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.asr.loading import load_recogniser, make_trainable
from xfer_assets.asr.recogniser import Weights
from xfer_assets.study.training import Training


class Counter(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation: Callable, _: object, arguments: tuple, options: dict | None) -> object:
        self.count += not operation.is_view
        return operation(*arguments, **options or {})


def operations_in(module: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> int:
    """In the second pass, when features are kept, and with no layer dropped."""
    module.train().config.layerdrop = 0
    loss()
    with Counter() as counter:
        loss().backward()
    module.zero_grad()
    return counter.count


@click.command(help=__doc__)
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--model", default="openai/whisper-tiny")
def main(corpus: Path, model: str) -> None:
    start, clips = Weights(fetch_model(model)), sample_clips(corpus, 8)
    settings = Training(precision="fp32").for_volume(1, "full", read_architecture(start.model))
    ours = make_trainable(load_recogniser(start, "sw", "compact"), clips, "full", settings, start, model)
    ours.rely_on(ours.derive())
    for name, pads in ("packed", False), ("padded", True):
        with patch("xfer_assets.asr.packing.prefers_padding", return_value=pads):
            print(name, operations_in(ours.module, lambda: ours.loss(clips).mean))
    with tempfile.TemporaryDirectory() as output:
        trainer = stock_recipe.trainer_for(start.model, clips, settings, "full", output)
    batch = trainer.data_collator(trainer.train_dataset)
    print("stock", operations_in(stock := trainer.model.cpu(), lambda: stock(**batch).loss))


if __name__ == "__main__":
    main()
