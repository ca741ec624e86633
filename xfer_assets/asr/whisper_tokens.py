"""Whisper's tokenizer and the tables made from it. A study's models share them, as they are slow to load."""

from functools import cache
from pathlib import Path
from typing import Any

from transformers import WhisperProcessor
from transformers.convert_slow_tokenizer import bytes_to_unicode

from xfer_assets.digests import file_digest

_processors: dict[tuple[str, ...], WhisperProcessor] = {}


def processor_in(folder: Path) -> WhisperProcessor:
    files = [path for path in sorted(folder.iterdir()) if path.suffix in (".json", ".txt")]
    content = tuple(file_digest(path) for path in files if path.stem not in ("config", "generation_config"))
    if content not in _processors:
        _processors[content] = WhisperProcessor.from_pretrained(folder)
    return _processors[content]


@cache
def text_tokens(tokenizer: Any) -> dict[str, int]:
    return tokenizer.backend_tokenizer.get_vocab(with_added_tokens=False)


@cache
def characters_in_token(tokenizer: Any, end: int) -> list[int]:
    """Up to the end-of-text token. A character is counted at its first UTF-8 byte."""
    continuations = {ord(symbol): None for byte, symbol in bytes_to_unicode().items() if byte >> 6 == 0b10}
    return [*(len(piece.translate(continuations)) for piece in tokenizer.convert_ids_to_tokens(list(range(end)))), 0]
