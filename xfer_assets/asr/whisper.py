"""Whisper as a `Recogniser`."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration

from xfer_assets.asr import bpe, packing
from xfer_assets.asr.architecture import FRAMES_PER_SECOND
from xfer_assets.asr.frozen_front import FrozenFront
from xfer_assets.asr.kernels import FixedLinear, cross_entropy, working_type
from xfer_assets.asr.loops import length_never_repeated, without_loops
from xfer_assets.asr.packing import PACKED_ATTENTION, Shared
from xfer_assets.asr.pretrained import load_pretrained, with_random_weights
from xfer_assets.asr.recogniser import Clip, Hypothesis, Loss, Recogniser
from xfer_assets.asr.whisper_packing import (
    Silence,
    convert_once_after_norms,
    convolve,
    embed,
    run_layers,
    teacher_force,
)
from xfer_assets.asr.whisper_padding import encode_padded, teacher_force_padded
from xfer_assets.asr.whisper_search import greedy_search
from xfer_assets.asr.whisper_silence import summarise_silence, two_syllables
from xfer_assets.asr.whisper_tokens import characters_in_token, processor_in, text_tokens
from xfer_assets.corpus import audio
from xfer_assets.corpus.text import tidy
from xfer_assets.errors import XferError, suggest
from xfer_assets.study.settings import WHISPER_SECONDS, WINDOW_MARGINS, Window

# Fast speech has about 20 characters a second. A bound in tokens would be unfair to scripts
# in which one character takes three tokens.
MAX_CHARACTERS_PER_SECOND = 30
SPARE_CHARACTERS = 30
# Far more than 448 tokens hold. It spares merging a whole document that was pasted into one cell.
MAX_TEXT_CHARACTERS = 4000
DECODING_BATCH, MAX_GPU_DECODING_BATCH = 32, 128
# For the decoder's keys and values. A training that validates keeps its own memory meanwhile.
SHARE_OF_GPU_MEMORY = 0.15
# Few enough for the activations to stay in the processor's cache.
ENCODING_BATCH = 4


def window_seconds(duration: float, window: Window) -> int:
    """What the encoder hears. It follows from the clip alone, never from its batch."""
    if duration > WHISPER_SECONDS:
        raise XferError(f"Whisper hears {WHISPER_SECONDS} s at most, and a clip has {duration:.1f} s.")
    return min(math.ceil(duration + WINDOW_MARGINS[window]), WHISPER_SECONDS)


class Whisper(Recogniser):
    def __init__(
        self, folder: Path, language_token: str, window: Window, bpe_dropout: float = 0, scratch: bool = False
    ) -> None:
        module, _ = load_pretrained(WhisperForConditionalGeneration, folder, attn_implementation=PACKED_ATTENTION)
        self.module = with_random_weights(module) if scratch else module
        self.processor = processor_in(folder)
        self.tokenizer, self._front, self._mels = self.processor.tokenizer, FrozenFront(), FrozenFront()
        self.language_token, self.window, self.bpe_dropout = language_token, window, bpe_dropout
        self._kept_silence: Silence = ()
        self.end: int = self.tokenizer.convert_tokens_to_ids("<|endoftext|>")
        # Training and decoding both start from this one prefix.
        self.prefix: list[int] = self.tokenizer.convert_tokens_to_ids(
            ["<|startoftranscript|>", f"<|{language_token}|>", "<|transcribe|>", "<|notimestamps|>"]
        )
        tokens = getattr(self.module.generation_config, "lang_to_id", {})
        self.language_ids = languages = {token.strip("<|>"): index for token, index in tokens.items()}
        if not languages:
            raise XferError(f"{folder} is not a multilingual Whisper: it has no language tokens.")
        if language_token not in languages:
            raise XferError(f"{folder} has no language token '{language_token}'. {suggest(language_token, languages)}")
        # The sinusoids are not learned, but loading a checkpoint marks them as trainable.
        self.module.model.encoder.embed_positions.requires_grad_(False)
        convert_once_after_norms(self.module.model)

    def labels(self, text: str, dropout: float = 0) -> list[int]:
        """What the model learns to write after the prefix. Whisper was taught to begin with a space."""
        # Not the tokenizer's `encode`, which would take "<|1.00|>" in a transcript for a timestamp.
        words = self.tokenizer.backend_tokenizer.pre_tokenizer.pre_tokenize_str(f" {text}")
        vocabulary = text_tokens(self.tokenizer)
        tokens = [*(token for word, _ in words for token in bpe.merge(word, vocabulary, dropout)), self.end]
        return self.labels(text) if dropout and not self._fits(tokens) else tokens

    def _fits(self, labels: list[int]) -> bool:
        return len(self.prefix) + len(labels) <= self.module.config.max_target_positions

    def can_learn(self, clip: Clip) -> bool:
        return len(clip.text) <= MAX_TEXT_CHARACTERS and self._fits(self.labels(clip.text))

    def features(self, samples: np.ndarray, seconds: float) -> torch.Tensor:
        """The spectrogram, of shape (time, bands)."""
        extractor = self.processor.feature_extractor
        length = round(min(seconds, WHISPER_SECONDS) * audio.SAMPLE_RATE)
        # Spectrograms span more orders of magnitude than bf16 resolves.
        with torch.autocast("cpu", enabled=False):
            sounding = min(length, len(samples) + 2 * extractor.n_fft)
            batch = extractor(samples, sampling_rate=audio.SAMPLE_RATE, max_length=sounding, return_tensors="pt")
        mel = batch.input_features[0].T.to(self.module.device)
        # All silent frames are alike.
        return torch.cat([mel, mel[-1].expand(length // extractor.hop_length - len(mel), -1)])

    def silence(self) -> Silence:
        """As the weights now make it."""
        encoder = self.module.model.encoder
        if self.window != "compact":
            return [None] * (len(encoder.layers) + 1)
        return summarise_silence(encoder, self.features(two_syllables(), WHISPER_SECONDS))

    def derive(self) -> Sequence[Any]:
        return [shared and tuple(shared) for shared in self.silence()]

    def rely_on(self, derived: Sequence[Any]) -> None:
        self._kept_silence = [parts and Shared(*(part.to(self.module.device) for part in parts)) for parts in derived]

    @cached_property
    def _frozen_layers(self) -> int:
        """The encoder's first layers that neither train nor drop anything at random."""
        config, layers = self.module.config, self.module.model.encoder.layers
        trains = [any(weight.requires_grad for weight in layer.parameters()) for layer in layers]
        return (
            0
            if config.dropout or config.attention_dropout or config.activation_dropout
            else [*trains, True].index(True)
        )

    def _frames(self, clip: Clip) -> int:
        return window_seconds(clip.duration, self.window) * FRAMES_PER_SECOND

    def _mel(self, clip: Clip) -> torch.Tensor:
        # Where silence follows, the convolutions must not take the last frame for the window's end.
        frames = self._frames(clip) + (self.window == "compact")
        return self.features(audio.load(clip.audio), frames / FRAMES_PER_SECOND)

    def encode(self, clips: Sequence[Clip], silence: Silence) -> tuple[torch.Tensor, list[int]]:
        """States of shape (1, all frames, width), and each clip's frames."""
        encoder, device, trains = self.module.model.encoder, self.module.device, self.module.training
        frozen = self._frozen_layers if trains else 0

        def through_frozen_layers(clip: Clip) -> torch.Tensor:
            frames = [self._frames(clip)]
            hidden = embed(encoder, convolve(encoder, [self._mel(clip)], frames), frames)
            return run_layers(encoder, hidden, frames, silence, slice(frozen))

        front, counts = through_frozen_layers if frozen else self._mel, list(map(self._frames, clips))
        fronts = [self._front.of(clip, front, device) if trains else front(clip) for clip in clips]
        hidden = torch.cat(fronts, dim=1) if frozen else embed(encoder, convolve(encoder, fronts, counts), counts)
        return encoder.layer_norm(run_layers(encoder, hidden, counts, silence, slice(frozen, None))), counts

    def loss(self, clips: Sequence[Clip]) -> Loss:
        labels = [self.labels(clip.text, self.bpe_dropout) for clip in clips]
        inputs = [self.prefix + tokens[:-1] for tokens in labels]
        model, device, silence = self.module.model, self.module.device, self._kept_silence or self.silence()
        if packing.prefers_padding(device):
            mels, frames = [self._mels.of(clip, self._mel, device) for clip in clips], list(map(self._frames, clips))
            encoded = encode_padded(model.encoder, mels, frames, silence)
            states = teacher_force_padded(model.decoder, inputs, encoded, frames, silence[-1])
        else:
            states = teacher_force(model.decoder, inputs, *self.encode(clips, silence), silence[-1])
        logits = self.module.proj_out(torch.cat([clip[len(self.prefix) - 1 :] for clip in states]))
        targets = torch.tensor([token for tokens in labels for token in tokens], device=logits.device)
        return Loss(cross_entropy(logits, targets), len(targets))

    def _encode_each(self, clips: Sequence[Clip], silence: Silence) -> Iterator[torch.Tensor]:
        if packing.prefers_padding(self.module.device):
            frames = list(map(self._frames, clips))
            states = encode_padded(self.module.model.encoder, list(map(self._mel, clips)), frames, silence)
            yield from packing.unpadded(states.to(working_type(states)), frames)
            return
        for start in range(0, len(clips), ENCODING_BATCH):
            states, frames = self.encode(clips[start : start + ENCODING_BATCH], silence)
            yield from states[0].to(working_type(states)).split(frames)

    def _decoding_batch(self, clips: Sequence[Clip]) -> int:
        device, config = self.module.device, self.module.config
        if device.type != "cuda":
            return DECODING_BATCH
        places = config.max_target_positions + max(map(self._frames, clips), default=0)
        bytes_in_row = 2 * config.decoder_layers * places * config.d_model * torch.float32.itemsize
        rows = SHARE_OF_GPU_MEMORY * torch.cuda.get_device_properties(device).total_memory / bytes_in_row
        return min(math.ceil(rows), MAX_GPU_DECODING_BATCH)

    def decode(self, clips: Sequence[Clip]) -> Iterator[tuple[int, Hypothesis]]:
        # Only control tokens and timestamps follow end-of-text. No text token is ever suppressed.
        projection = FixedLinear(self.module.proj_out.weight[: self.end + 1])
        silence, size = self.silence(), self._decoding_batch(clips)
        by_duration = iter(sorted(range(len(clips)), key=lambda index: clips[index].duration))
        while indices := list(islice(by_duration, size)):
            batch = [clips[index] for index in indices]
            budgets = [int(clip.duration * MAX_CHARACTERS_PER_SECOND) + SPARE_CHARACTERS for clip in batch]
            found = greedy_search(
                self.module.model.decoder,
                projection,
                tuple(self._encode_each(batch, silence)),
                silence[-1],
                self.prefix,
                characters_in_token(self.tokenizer, self.end),
                budgets,
            )
            for index, (tokens, cut_off) in zip(indices, found, strict=True):
                written = tidy(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))
                text = without_loops(written)
                yield index, Hypothesis(text, looped=cut_off or text != written)

    def forbid_loops(self, texts: Sequence[str]) -> None:
        self.module.generation_config.no_repeat_ngram_size = length_never_repeated(list(map(self.labels, texts)))

    def save(self, folder: Path) -> None:
        """The folder's `generate` uses our prefix and may write any text."""
        generation = self.module.generation_config
        # Not `update`, which passes over the keys that the configuration does not have yet.
        generation.language, generation.task = self.language_token, "transcribe"
        # A pipeline would otherwise search with five beams, and stop at 256 tokens.
        generation.num_beams = 1
        generation.max_new_tokens = self.module.config.max_target_positions - len(self.prefix)
        generation.forced_decoder_ids = generation.begin_suppress_tokens = None
        generation.suppress_tokens = list(range(self.end + 1, self.prefix[-1] + 1))
        super().save(folder)
