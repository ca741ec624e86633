"""Sentence embeddings: the mean of a text encoder's last layer, as sentence-transformers takes it."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.progress import progress_bar

# What paraphrase-multilingual-MiniLM-L12-v2 was trained with.
MAX_TOKENS = 128
BATCH = 32


class SentenceEncoder:
    def __init__(self, folder: Path) -> None:
        logging.disable_progress_bar()
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._model = AutoModel.from_pretrained(folder, dtype=torch.float32, trust_remote_code=False)
        self._model.to(accelerator_for("fp32").device).eval()

    @torch.no_grad()
    def embed(self, sentences: Sequence[str]) -> np.ndarray:
        embeddings = np.empty((len(sentences), self._model.config.hidden_size), np.float32)
        by_length = np.argsort([len(sentence) for sentence in sentences], kind="stable")
        with progress_bar("embedding", len(sentences), "sentence") as bar:
            for start in range(0, len(sentences), BATCH):
                rows = by_length[start : start + BATCH]
                batch = self._tokenizer(
                    [sentences[row] for row in rows],
                    padding=True,
                    truncation=True,
                    max_length=MAX_TOKENS,
                    return_tensors="pt",
                ).to(self._model.device)
                mask = batch["attention_mask"][..., None]
                embeddings[rows] = ((self._model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)).cpu().numpy()
                bar.update(len(rows))
        return embeddings


@lru_cache(maxsize=1)
def sentence_encoder(folder: Path, _fingerprint: str) -> SentenceEncoder:
    """Kept from one language to the next, since loading takes longer than a small sample does."""
    return SentenceEncoder(folder)
