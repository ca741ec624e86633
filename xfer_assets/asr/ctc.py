"""What the CTC families share: a character head that is rebuilt by symbol, the loss, and greedy decoding."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoFeatureExtractor, AutoTokenizer

from xfer_assets.asr import packing
from xfer_assets.asr.frozen_front import FrozenFront
from xfer_assets.asr.packing import PACKED_ATTENTION, padding_bias
from xfer_assets.asr.pretrained import load_pretrained, with_random_weights
from xfer_assets.asr.recogniser import Clip, Hypothesis, Loss, Recogniser
from xfer_assets.corpus import audio
from xfer_assets.corpus.text import normalise, tidy

BLANK, UNKNOWN = "<pad>", "<unk>"
# Not wav2vec 2.0's usual `|`, which some orthographies use for a click.
SPACE = "▁"
# The convolutions need 25 ms to give one frame.
MIN_SAMPLES = audio.SAMPLE_RATE // 20
DECODING_BATCH = 4


def spell(text: str) -> str:
    """Case and punctuation cannot be heard in a frame, so CTC learns the text as it is scored."""
    return normalise(text).replace(" ", SPACE)


def _symbols_of(tokenizer: Any, count: int) -> list[str]:
    written = dict.fromkeys(tokenizer.all_special_tokens, UNKNOWN)
    if hasattr(tokenizer, "replace_word_delimiter_char"):
        written[tokenizer.word_delimiter_token] = tokenizer.replace_word_delimiter_char
    written[SPACE] = SPACE
    return [
        written.get(token, token or UNKNOWN).replace(" ", SPACE)
        for token in tokenizer.convert_ids_to_tokens(list(range(count)))
    ]


class Ctc(Recogniser):
    model_class: ClassVar[Any]
    processor_class: ClassVar[Any]
    head_name: str
    symbols: list[str]
    """What each row of the head writes. Empty if the model has no head."""

    def __init__(self, folder: Path, scratch: bool = False) -> None:
        self.module, missing = load_pretrained(
            self.model_class, folder, (self.head_name, "masked_spec_embed"), attn_implementation=PACKED_ATTENTION
        )
        self.extractor = AutoFeatureExtractor.from_pretrained(folder)
        self.symbols, self._front = [], FrozenFront()
        if scratch:
            self.module = with_random_weights(self.module)
        elif self.head_name not in missing and any(folder.glob("tokenizer*.json")):
            self._read_vocabulary(folder)
        self._finish_loading(missing)

    def _finish_loading(self, missing: set[str]) -> None:
        """Give a value to what the folder lacked."""

    @property
    @abstractmethod
    def _convolutions(self) -> torch.nn.ModuleList: ...

    @property
    @abstractmethod
    def _blank(self) -> int: ...

    @abstractmethod
    def _frames_in(self, samples: int) -> int: ...

    @abstractmethod
    def _encode(self, clips: Sequence[Clip]) -> Sequence[torch.Tensor]:
        """Each clip's last states, of shape (frames, width)."""

    @abstractmethod
    def _tokenizer_for(self, vocabulary: dict[str, int]) -> Any: ...

    def freeze_convolutions(self) -> None:
        self._convolutions.requires_grad_(False)

    def _read_vocabulary(self, folder: Path) -> None:
        tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        self.symbols = _symbols_of(tokenizer, self.module.config.vocab_size)
        self.symbols[self._blank] = BLANK
        self.processor = self.processor_class(self.extractor, tokenizer)

    def _rebuild_head(self, symbols: list[str]) -> None:
        old = getattr(self.module, self.head_name)
        # An English checkpoint spells in capitals.
        rows = {symbol.lower(): row for row, symbol in enumerate(self.symbols)}
        rows |= {symbol: row for row, symbol in enumerate(self.symbols)}
        head = torch.nn.Linear(old.in_features, len(symbols))
        with torch.no_grad():
            head.weight.normal_(std=self.module.config.initializer_range)
            head.bias.zero_()
            for row, symbol in enumerate(symbols):
                if symbol in rows:
                    head.weight[row], head.bias[row] = old.weight[rows[symbol]], old.bias[rows[symbol]]
        setattr(self.module, self.head_name, head)
        self.symbols, self._rows = symbols, {symbol: row for row, symbol in enumerate(symbols)}
        self.module.config.update({"vocab_size": len(symbols), "pad_token_id": self._rows[BLANK]})
        self.processor = self.processor_class(self.extractor, self._tokenizer_for(self._rows))

    def learn_to_spell(self, texts: Sequence[str]) -> None:
        self._rebuild_head([BLANK, UNKNOWN, *sorted({SPACE}.union(*map(spell, texts)))])

    def spell_like(self, folder: Path) -> None:
        tokenizer = AutoTokenizer.from_pretrained(folder)
        self._rebuild_head([BLANK, *_symbols_of(tokenizer, len(tokenizer))[1:]])

    def can_learn(self, clip: Clip) -> bool:
        """Each symbol takes a frame, and so does the blank between a doubled one. With fewer, the loss is infinite."""
        symbols = spell(clip.text)
        needed = len(symbols) + sum(left == right for left, right in pairwise(symbols))
        return needed <= self._frames_in(max(round(clip.duration * audio.SAMPLE_RATE), MIN_SAMPLES))

    def _wave(self, clip: Clip) -> torch.Tensor:
        samples = audio.load(clip.audio)
        samples = np.pad(samples, (0, max(MIN_SAMPLES - len(samples), 0)))
        batch = self.extractor(samples, sampling_rate=audio.SAMPLE_RATE, return_tensors="pt")
        return batch["input_values"].to(self.module.device)

    def _convolved(self, clip: Clip) -> torch.Tensor:
        """Of shape (1, frames, channels)."""

        def convolve(clip: Clip) -> torch.Tensor:
            states = self._wave(clip).view(1, 1, -1)
            for layer in self._convolutions:
                states = layer(states)
            return states.mT.contiguous()

        return self._front.of(clip, convolve, self.module.device) if self.module.training else convolve(clip)

    def _run_layers(
        self, layers: Sequence[torch.nn.Module], embedded: Sequence[torch.Tensor], layerdrop: float
    ) -> tuple[torch.Tensor, list[int]]:
        """The convolutions have seen each clip alone, so no norm has seen padding."""
        frames = [states.shape[1] for states in embedded]
        kept = [layer for layer in layers if not (self.module.training and torch.rand([]) < layerdrop)]
        if not packing.prefers_padding(self.module.device):
            hidden = torch.cat(list(embedded), dim=1)
            for layer in kept:
                hidden = layer(hidden, frames=frames)
            return hidden, frames
        hidden = pad_sequence([states[0] for states in embedded], batch_first=True)
        bias = padding_bias(hidden, frames)
        for layer in kept:
            hidden = layer(hidden, attention_mask=bias)
        return torch.cat(packing.unpadded(hidden, frames))[None], frames

    def logits(self, clips: Sequence[Clip]) -> list[torch.Tensor]:
        head = getattr(self.module, self.head_name)
        return [head(states) for states in self._encode(clips)]

    def loss(self, clips: Sequence[Clip]) -> Loss:
        logits = self.logits(clips)
        labels = [[self._rows[symbol] for symbol in spell(clip.text)] for clip in clips]
        mean = functional.ctc_loss(
            pad_sequence(logits).float().log_softmax(dim=-1),
            torch.tensor([row for rows in labels for row in rows], device=self.module.device),
            torch.tensor(list(map(len, logits))),
            torch.tensor(list(map(len, labels))),
            blank=self._rows[BLANK],
        )
        return Loss(mean, len(clips))

    def decode(self, clips: Sequence[Clip]) -> Iterator[tuple[int, Hypothesis]]:
        if not self.symbols:
            yield from enumerate([Hypothesis("", looped=False)] * len(clips))
            return
        written = ["" if symbol in (BLANK, UNKNOWN) else symbol.replace(SPACE, " ") for symbol in self.symbols]
        for start in range(0, len(clips), DECODING_BATCH):
            for index, logits in enumerate(self.logits(clips[start : start + DECODING_BATCH]), start):
                rows = logits.argmax(dim=-1).unique_consecutive().tolist()
                yield index, Hypothesis(tidy("".join(written[row] for row in rows)), looped=False)
