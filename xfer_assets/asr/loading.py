"""A recogniser of whichever family a folder holds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from xfer_assets.asr.checkpoints import model_type
from xfer_assets.asr.recogniser import Clip, Recogniser, Weights
from xfer_assets.study.settings import Window
from xfer_assets.study.training import Method, Training

if TYPE_CHECKING:
    from xfer_assets.asr.ctc import Ctc


def _ctc_class(family: str) -> "type[Ctc]":
    if family == "omniasr_ctc":
        from xfer_assets.asr.omniasr import OmniAsr

        return OmniAsr
    from xfer_assets.asr.wav2vec2 import Wav2Vec2

    return Wav2Vec2


def load_recogniser(
    weights: Weights, language_token: str, window: Window, bpe_dropout: float = 0, scratch: bool = False
) -> Recogniser:
    """With `scratch`, only the architecture is taken from the folder."""
    recogniser: Recogniser
    if (family := model_type(weights.model)) == "whisper":
        from xfer_assets.asr.whisper import Whisper

        recogniser = Whisper(weights.model, language_token, window, bpe_dropout, scratch)
    else:
        recogniser = _ctc_class(family)(weights.model, scratch)
    if weights.adapter:
        from xfer_assets.asr.lora import merge_adapter

        merge_adapter(recogniser, weights.adapter)
    return recogniser


def make_trainable(
    recogniser: Recogniser, clips: Sequence[Clip], method: Method, settings: Training, start: Weights, base_name: str
) -> Recogniser:
    """Leave exactly those weights trainable that the method tunes."""
    recogniser.learn_to_spell([clip.text for clip in clips if recogniser.can_learn(clip)])
    if method != "scratch":
        recogniser.freeze_convolutions()
    if method == "lora":
        from xfer_assets.asr.lora import Adapter

        recogniser.adapter = Adapter(recogniser, settings, base_name, start.adapter)
    if settings.gradient_checkpointing:
        # The re-entrant kind passes no gradient into a layer whose input needs none, as under LoRA.
        recogniser.module.activation_checkpointing_enable(activation_checkpointing_kwargs={"use_reentrant": False})
    return recogniser
