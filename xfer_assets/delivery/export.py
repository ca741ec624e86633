"""A study's chosen model as an ordinary transformers folder, with a model card."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from huggingface_hub import ModelCard, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError
from jinja2 import Environment, PackageLoader, StrictUndefined
from transformers import pipeline
from transformers.utils import logging

from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.asr.loading import load_recogniser
from xfer_assets.corpus import audio
from xfer_assets.delivery.choice import Choice
from xfer_assets.errors import XferError
from xfer_assets.language_codes import three_letter_code
from xfer_assets.markdown import escaped
from xfer_assets.progress import progress_bar
from xfer_assets.stats.error_counts import cer, count_errors, wer
from xfer_assets.steps.step import table_of
from xfer_assets.store import MODEL_SETTINGS, Json, Store, write_json
from xfer_assets.study.settings import Study

MAX_TEXTS_FOR_LOOPS = 2000


def _licence_of(model: str) -> str | None:
    try:
        card = Path(model, "README.md") if Path(model).is_absolute() else hf_hub_download(model, "README.md")
        return ModelCard.load(Path(card)).data.get("license") if Path(card).exists() else None
    except (OSError, ValueError, HfHubHTTPError):
        return None


def _score_plainly(folder: Path, test: pd.DataFrame, store: Store) -> Json:
    """As a user of transformers gets it: one clip at a time, and Whisper padded to 30 s."""
    logging.set_verbosity_error()
    recognise: Any = pipeline("automatic-speech-recognition", str(folder), device=accelerator_for("fp32").device)
    written = []
    with progress_bar("scoring in plain transformers", len(test), "clip") as bar:
        for audio_id in test["audio_id"]:
            written.append(recognise(audio.load(store.audio.path(audio_id)))["text"])
            bar.update()
    counts = count_errors(list(test["text"]), written)
    return {"plain_wer": wer(counts), "plain_cer": cer(counts)}


def _stages(choice: Choice, study: Study) -> list[Json]:
    """Nothing here names a speaker, a file or a folder: the card travels with the model."""
    stages = []
    for stage in choice.decoding.model.stages:
        made, language = choice.inputs[stage], stage.speech.resolve(choice.inputs).language
        about = study.languages[language].model_dump(include={"licence", "credit"})
        speakers = len(set(table_of(made, "utterances")["speaker"]) - {""})
        labels = {"language": study.code_of(language), "speakers": speakers, "fingerprint": made.fingerprint}
        stages.append(made.facts | about | labels | {"method": stage.method, "seed": stage.seed})
    return stages


def export(choice: Choice, study: Study, store: Store, folder: Path) -> Json:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise XferError(f"{folder} exists and is not empty. Name a new folder.")
    decoding, inputs, base = choice.decoding, choice.inputs, choice.decoding.model.base
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".xfer-export-") as temporary:
        partial = Path(temporary, "model")
        recogniser = load_recogniser(decoding.model.weights(inputs), decoding.language_token, decoding.window)
        recogniser.forbid_loops(decoding.split.utterances(inputs, "train")["text"].tolist()[:MAX_TEXTS_FOR_LOOPS])
        recogniser.save(partial)
        del recogniser
        facts = {key: choice.result[key] for key in ("experiment", "wer", "cer", "validation_wer", "validation_cer")}
        facts |= _score_plainly(partial, decoding.split.utterances(inputs, "test"), store)
        settings = {"language_token": decoding.language_token, "window": decoding.window}
        write_json(partial / MODEL_SETTINGS, {"facts": settings | facts | {"model": choice.result["model"]}})
        templates = Environment(loader=PackageLoader(__package__, "."), undefined=StrictUndefined, trim_blocks=True)
        templates.filters["text"] = escaped
        card = templates.get_template("model_card.md").render(
            facts | settings,
            language=three_letter_code(study.code_of(decoding.split.language)),
            is_whisper=base.architecture.is_whisper,
            base=Path(base.model).name if Path(base.model).is_absolute() else base.model,
            is_on_hub=not Path(base.model).is_absolute(),
            revision=inputs[base].facts.get("revision", inputs[base].fingerprint),
            base_licence=_licence_of(base.model),
            stages=_stages(choice, study),
            coverage=inputs[decoding.split].facts["coverage"],
            verdict=choice.verdict,
            versions=inputs[decoding.model].versions,
        )
        (partial / "README.md").write_text(card, encoding="utf-8")
        partial.replace(folder)
    return facts | {"folder": str(folder)}
