import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from transformers import GenerationConfig, WhisperConfig, WhisperForConditionalGeneration, WhisperProcessor

from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.defs.marts import parsed_project
from xfer_assets.store import Store

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def test_data():
    folder = Path(os.environ.get("XFER_TEST_DATA", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip(f"no real data at {folder}; set XFER_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def whisper_tiny():
    return fetch_model("openai/whisper-tiny")


@pytest.fixture(scope="session")
def small_whisper(whisper_tiny, tmp_path_factory):
    """Whisper's real classes and tokenizer around a few random weights."""
    folder = tmp_path_factory.mktemp("small-whisper")
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = WhisperConfig.from_pretrained(
        whisper_tiny,
        d_model=16,
        **{f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in sizes.items()},
    )
    torch.manual_seed(0)
    model = WhisperForConditionalGeneration(config)
    model.generation_config = GenerationConfig.from_pretrained(whisper_tiny)
    model.save_pretrained(folder)
    WhisperProcessor.from_pretrained(whisper_tiny).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def dbt_cache(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("dbt-cache"))
    parsed_project(store)
    return store.cache / "dbt"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XFER_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XFER_STUDIES", raising=False)
    return tmp_path / "home"
