"""Whisper fine-tuning as Hugging Face's guide does it: Seq2SeqTrainer on features padded to 30 s."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import Seq2SeqTrainer, Seq2SeqTrainingArguments, WhisperForConditionalGeneration, WhisperProcessor

from xfer_assets.asr.recogniser import Clip
from xfer_assets.corpus import audio
from xfer_assets.study.training import Training


def train_stock(folder: Path, clips: Sequence[Clip], settings: Training, bf16: bool, attention: str) -> dict:
    """Only `Trainer.train` is timed. Features are computed beforehand, and nothing is evaluated or saved."""
    processor = WhisperProcessor.from_pretrained(folder, language="sw", task="transcribe")
    model = WhisperForConditionalGeneration.from_pretrained(folder, attn_implementation=attention)
    model.config.use_cache = False
    examples = [
        {
            "input_features": processor(audio.load(clip.audio), sampling_rate=audio.SAMPLE_RATE, return_tensors="pt")[
                "input_features"
            ][0],
            # The model puts the start token back when it shifts the labels.
            "labels": processor.tokenizer(clip.text).input_ids[1:],
        }
        for clip in clips
    ]

    def collate(batch: list[dict]) -> dict:
        labels = [torch.tensor(example["labels"]) for example in batch]
        return {
            "input_features": torch.stack([example["input_features"] for example in batch]),
            "labels": torch.nn.utils.rnn.pad_sequence(labels, batch_first=True, padding_value=-100),
        }

    with tempfile.TemporaryDirectory() as output:
        arguments = Seq2SeqTrainingArguments(
            output,
            num_train_epochs=settings.trials[0].epochs,
            per_device_train_batch_size=settings.batch_size,
            learning_rate=settings.trials[0].learning_rate,
            warmup_steps=settings.warmup,
            weight_decay=settings.weight_decay,
            optim="adamw_torch_fused",
            bf16=bf16,
            use_cpu=not torch.cuda.is_available(),
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = Seq2SeqTrainer(model, arguments, collate, train_dataset=examples)
        began = time.perf_counter()
        steps = trainer.train().global_step
        return {"seconds": time.perf_counter() - began, "steps": steps}
