"""Transcribing recordings of any length in bounded memory."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import soundfile

from xfer_assets.asr.architecture import read_architecture
from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.asr.decoding import transcribe
from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.asr.loading import load_recogniser
from xfer_assets.asr.recogniser import Clip, Recogniser, Weights
from xfer_assets.atomic import replacing
from xfer_assets.corpus.media import SAMPLE_RATE, UnusableAudio, mono_blocks, open_sound
from xfer_assets.delivery.annotations import WRITERS, Segment, Transcript
from xfer_assets.delivery.voice_activity import find_speech
from xfer_assets.errors import XferError
from xfer_assets.store import MANIFEST, MODEL_SETTINGS, Json, read_json
from xfer_assets.study.reading import WHISPER_SECONDS


def open_model(model: str, language_token: str | None) -> Recogniser:
    """An exported folder, a model's folder in the store, or any pretrained model."""
    folder = Path(model).resolve()
    if (adapter := folder / "adapter_config.json").exists():
        weights = Weights(fetch_model(json.loads(adapter.read_bytes())["base_model_name_or_path"]), folder)
    else:
        weights = Weights(fetch_model(str(folder) if folder.is_dir() else model))
    is_stored = folder.name == "model" and folder.parent.parent.name == "model"
    facts = (read_json(folder.parent / MANIFEST if is_stored else folder / MODEL_SETTINGS) or {}).get("facts", {})
    token = language_token or facts.get("language_token")
    if read_architecture(weights.model).is_whisper and not token:
        raise XferError(f"'{model}' was not made by xfer, so give its language with --language-token.")
    return load_recogniser(weights, token or "", facts.get("window", WHISPER_SECONDS))


def transcribe_recording(recogniser: Recogniser, recording: Path) -> Transcript:
    with tempfile.TemporaryDirectory() as folder:
        wave = Path(folder, "whole.wav")
        with (
            open_sound(recording) as sound,
            soundfile.SoundFile(wave, "w", SAMPLE_RATE, 1, "PCM_16", format="RF64") as file,
        ):
            for block in mono_blocks(sound):
                file.write(block)
        if not (seconds := soundfile.info(wave).frames / SAMPLE_RATE):
            raise UnusableAudio("unreadable_audio")
        stretches, clips = find_speech(wave), []
        for index, (first, last) in enumerate(stretches):
            clips.append(Clip(Path(folder, f"{index}.wav"), (last - first) / SAMPLE_RATE, ""))
            soundfile.write(
                clips[-1].audio, soundfile.read(wave, start=first, stop=last, dtype="int16")[0], SAMPLE_RATE
            )
        found = transcribe(recogniser, clips, accelerator_for())
    segments = (
        Segment(first / SAMPLE_RATE, last / SAMPLE_RATE, each.text)
        for (first, last), each in zip(stretches, found, strict=True)
    )
    return Transcript(recording, seconds, [segment for segment in segments if segment.text])


def transcribe_files(
    model: str, token: str | None, recordings: Sequence[Path], format: str, folder: Path
) -> Iterator[Json]:
    """No file is replaced, since it could be a person's transcript. A recording that cannot be read stops no other."""
    suffix, write = WRITERS[format]
    paths = [folder / (recording.stem + suffix) for recording in recordings]
    names = Counter(path.name.lower() for path in paths)
    for path in paths:
        if path.exists() or names[path.name.lower()] > 1:
            raise XferError(
                f"{path} exists already, or two recordings would be written to it. Choose another --output."
            )
    recogniser = open_model(model, token)
    for recording, path in zip(recordings, paths, strict=True):
        try:
            transcript = transcribe_recording(recogniser, recording)
        except UnusableAudio as error:
            yield {"recording": str(recording), "error": str(error)}
            continue
        with replacing(path) as partial:
            write(transcript, partial)
        yield {
            "recording": str(recording),
            "path": str(path),
            "segments": [each._asdict() for each in transcript.segments],
        }
