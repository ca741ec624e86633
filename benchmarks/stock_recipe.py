"""Fine-tuning and decoding as Hugging Face's guides do them, with the settings that make them fastest."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import jiwer
import torch
import transformers as hf
from device import DEVICE
from peft import LoraConfig, get_peft_model

from xfer_assets.asr.architecture import read_architecture
from xfer_assets.asr.ctc import spell
from xfer_assets.asr.recogniser import Clip
from xfer_assets.corpus import audio
from xfer_assets.corpus.text import normalise
from xfer_assets.study.training import Training

DECODING_BATCH, CTC_DECODING_BATCH = (64, 16) if DEVICE == "cuda" else (16, 4)


def _arguments(settings: Training, output: str, **more: object) -> hf.Seq2SeqTrainingArguments:
    usual = {"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "disable_tqdm": True}
    return hf.Seq2SeqTrainingArguments(
        output,
        num_train_epochs=settings.trials[0].epochs,
        per_device_train_batch_size=settings.batch_size,
        learning_rate=settings.trials[0].learning_rate,
        warmup_steps=settings.warmup,
        weight_decay=settings.weight_decay,
        optim="adamw_torch_fused",
        bf16=settings.precision == "bf16",
        use_cpu=DEVICE == "cpu",
        tf32=(DEVICE == "cuda" and settings.precision == "bf16") or None,
        logging_nan_inf_filter=False,
        remove_unused_columns=False,
        **usual | more,
    )


def _padded_labels(batch: list[dict]) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence([torch.tensor(each["labels"]) for each in batch], True, -100)


def _inputs(processor: object, clips: Sequence[Clip], **options: object) -> dict:
    sounds = [audio.load(clip.audio) for clip in clips]
    with torch.autocast("cpu", enabled=False):
        return processor(audio=sounds, sampling_rate=audio.SAMPLE_RATE, return_tensors="pt", **options)


def token_budget(clips: Sequence[Clip]) -> int:
    """The guide's 225 would let each loop cost many times a transcript."""
    return min(int(12 * max(clip.duration for clip in clips)) + 12, 440)


def whisper_trainer(
    folder: Path, clips: Sequence[Clip], settings: Training, method: str, output: str, validation: Sequence[Clip] = ()
) -> hf.Trainer:
    """Features are padded to 30 s and computed here, once. With `validation`, the best epoch by WER is kept."""
    processor = hf.WhisperProcessor.from_pretrained(folder, language="sw", task="transcribe")
    model = hf.WhisperForConditionalGeneration.from_pretrained(folder)
    model.generation_config.language, model.generation_config.task = "sw", "transcribe"
    if method == "lora":
        adapted = "|".join(map(str, range(settings.lora_frozen_layers, model.config.encoder_layers)))
        names = rf"model\.(encoder\.layers\.({adapted})|decoder\.layers\.\d+)\..*({'|'.join(settings.lora_modules)})"
        lora = {"r": settings.lora_rank, "lora_alpha": settings.lora_alpha, "lora_dropout": settings.lora_dropout}
        model = get_peft_model(model, LoraConfig(target_modules=names, **lora))

    def example(clip: Clip) -> dict:
        # The model puts the start token back when it shifts the labels.
        labels = processor.tokenizer(clip.text).input_ids[1:]
        return {"input_features": _inputs(processor, [clip], device=DEVICE).input_features[0], "labels": labels}

    def collate(batch: list[dict]) -> dict:
        features = torch.stack([each["input_features"] for each in batch])
        return {"input_features": features, "labels": _padded_labels(batch)}

    def metrics(found: hf.EvalPrediction) -> dict:
        written = processor.batch_decode(found.predictions.clip(0), skip_special_tokens=True)
        return {"wer": jiwer.wer([normalise(clip.text) for clip in validation], list(map(normalise, written)))}

    choosing = validation and {
        "eval_strategy": "epoch",
        "save_strategy": "best",
        "save_only_model": True,
        "metric_for_best_model": "wer",
        "greater_is_better": False,
        "load_best_model_at_end": True,
        "predict_with_generate": True,
        "generation_max_length": token_budget(validation),
    }
    sets = [list(map(example, part)) or None for part in (clips, validation)]
    arguments = _arguments(settings, output, **choosing or {})
    return hf.Seq2SeqTrainer(model, arguments, collate, *sets, processing_class=processor, compute_metrics=metrics)


def ctc_trainer(folder: Path, clips: Sequence[Clip], settings: Training, method: str, output: str) -> hf.Trainer:
    """Batches are of similar lengths, and the convolutions are frozen."""
    assert method == "full", "the guide has no LoRA for CTC"
    symbols = ["<pad>", *sorted(set().union(*(spell(clip.text) for clip in clips)))]
    extractor = hf.AutoFeatureExtractor.from_pretrained(folder)
    model = hf.Wav2Vec2ForCTC.from_pretrained(
        folder, vocab_size=len(symbols), ctc_loss_reduction="mean", ignore_mismatched_sizes=True
    )
    model.freeze_feature_encoder()
    torch.nn.init.uniform_(model.wav2vec2.masked_spec_embed)
    examples = [
        {
            "input_values": extractor(audio.load(clip.audio), sampling_rate=audio.SAMPLE_RATE).input_values[0],
            "labels": list(map(symbols.index, spell(clip.text))),
        }
        for clip in clips
    ]

    def collate(batch: list[dict]) -> dict:
        padded = extractor.pad([{"input_values": each["input_values"]} for each in batch], return_tensors="pt")
        return {**padded, "labels": _padded_labels(batch)}

    arguments = _arguments(settings, output, train_sampling_strategy="group_by_length")
    return hf.Trainer(model, arguments, collate, examples, processing_class=extractor)


def trainer_for(folder: Path, clips: Sequence[Clip], settings: Training, method: str, output: str) -> hf.Trainer:
    make = whisper_trainer if read_architecture(folder).is_whisper else ctc_trainer
    return make(folder, clips, settings, method, output)


def decode(model: hf.PreTrainedModel, processor: object, clips: Sequence[Clip], bf16: bool = False) -> list[str]:
    """Greedily, in batches of similar lengths."""
    order, written = sorted(clips, key=lambda clip: clip.duration), {}
    size = DECODING_BATCH if model.can_generate() else CTC_DECODING_BATCH
    with torch.no_grad(), torch.autocast(DEVICE, torch.bfloat16, enabled=bf16):
        for batch in (order[start : start + size] for start in range(0, len(order), size)):
            if model.can_generate():
                features = _inputs(processor, batch, device=DEVICE).input_features.to(DEVICE)
                tokens = model.eval().generate(features, max_new_tokens=token_budget(batch), num_beams=1)
            else:
                tokens = model.eval()(**_inputs(processor, batch, padding=True).to(DEVICE)).logits.argmax(-1)
            written |= zip(batch, processor.batch_decode(tokens, skip_special_tokens=model.can_generate()), strict=True)
    return [written[clip] for clip in clips]


def run_study(job: Path) -> None:
    """A whole grid: each stage is validated at each epoch, and each target model is scored."""
    study = json.loads(job.read_text())
    settings, found = Training(**study["training"]), {}
    sets = {name: [Clip(Path(path), *rest) for path, *rest in clips] for name, clips in study["clips"].items()}
    with tempfile.TemporaryDirectory() as output:

        def tune(start: Path, language: str, name: str) -> hf.Trainer:
            parts = sets[f"{language} train"], settings, "full", f"{output}/{name}", sets[f"{language} validation"]
            (trainer := whisper_trainer(start, *parts)).train()
            return trainer

        for source in ["baseline", *study["sources"]]:
            start, test = Path(study["model"]), sets[f"{study['target']} test"]
            if source != "baseline":
                start = tune(start, source, source).state.best_model_checkpoint
            trainer = tune(start, study["target"], f"after {source}")
            written = decode(trainer.model, trainer.processing_class, test, settings.precision == "bf16")
            found[source] = 100 * jiwer.cer([normalise(clip.text) for clip in test], list(map(normalise, written)))
    job.write_text(json.dumps(found))
