"""One encoder pass for each clip, kept so that new data costs only its own clips."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from xfer_assets.asr.recogniser import Clip
from xfer_assets.atomic import replacing
from xfer_assets.progress import progress_bar

if TYPE_CHECKING:
    from xfer_assets.similarity.encoder import Encoder

FRAMES, LOG_POSTERIOR = "frames", "log_posterior"
# While 30 s pass through wav2vec 2.0's convolutions, which need the most.
BYTES_FOR_CLIP = 1e9


def layer_name(layer: int) -> str:
    return f"layer_{layer}"


class ClipFeatures:
    """For each clip: every layer's mean, the language posterior, and on request the middle layer's frames."""

    def __init__(self, model: Path, folder: Path) -> None:
        self._model, self._folder = model, folder

    def _path(self, clip: Clip, with_frames: bool) -> Path:
        return self._folder / clip.audio.stem[:2] / f"{clip.audio.stem}{'.frames' * with_frames}.safetensors"

    def _save(self, path: Path, arrays: dict[str, np.ndarray], languages: Sequence[str] = ()) -> None:
        with replacing(path) as partial:
            save_file(arrays, partial, {"languages": " ".join(languages)})

    def _keep(self, encoder: "Encoder", clip: Clip, with_frames: bool) -> None:
        layers, log_posterior = encoder.encode(clip)
        arrays = {layer_name(index): states.float().mean(dim=0) for index, states in enumerate(layers)}
        arrays |= {} if log_posterior is None else {LOG_POSTERIOR: log_posterior.float()}
        if with_frames:
            middle = layers[(len(layers) - 1) // 2].half().contiguous()
            self._save(self._path(clip, True), {FRAMES: middle.cpu().numpy()})
        arrays_on_cpu = {name: array.cpu().numpy() for name, array in arrays.items()}
        self._save(self._path(clip, False), arrays_on_cpu, encoder.languages)

    def ensure(self, clips: Sequence[Clip], with_frames: int) -> int:
        """Encode the clips that are not kept yet, and count them. The first `with_frames` keep their frames."""
        missing = [
            (clip, index < with_frames)
            for index, clip in enumerate(clips)
            if not self._path(clip, False).exists() or (index < with_frames and not self._path(clip, True).exists())
        ]
        if not missing:
            return 0
        import torch

        from xfer_assets.asr.hardware import accelerator_for
        from xfer_assets.asr.kernels import inference
        from xfer_assets.asr.lanes import on_every_core
        from xfer_assets.similarity.encoder import load_encoder

        accelerator, encoder = accelerator_for(), load_encoder(self._model)
        # Shorter clips fit in the memory that longer ones leave, and keep every thread busy to the end.
        missing.sort(key=lambda job: -job[0].duration)

        def encode(job: tuple[Clip, bool]) -> None:
            # Both hold for one thread only.
            with torch.no_grad(), accelerator.autocast():
                self._keep(encoder, *job)

        with inference(encoder.module, accelerator.device), progress_bar("embedding", len(missing), "clip") as bar:
            for _ in on_every_core(encode, missing, BYTES_FOR_CLIP):
                bar.update()
        return len(missing)

    def vectors(self, clip: Clip) -> dict[str, np.ndarray]:
        with safe_open(self._path(clip, False), "np") as file:
            return {name: file.get_tensor(name) for name in sorted(file.keys(), key=lambda name: (len(name), name))}

    def languages(self, clip: Clip) -> list[str]:
        with safe_open(self._path(clip, False), "np") as file:
            return file.metadata()["languages"].split()

    def frames(self, clip: Clip) -> np.ndarray:
        with safe_open(self._path(clip, True), "np") as file:
            return file.get_tensor(FRAMES).astype(np.float32)
