import gc
import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.dbt_project import parsed_project
from xfer_assets.store import Store
from xfer_assets_tests import small_models
from xfer_assets_tests.making import EXPERIMENT, add_clips, write_study, write_tones, xfer

# The tests run in two processes, and threads that wait for a busy core slow both many times over.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
# As the command does, for the same reason.
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# One of these that began last would leave the other process idle.
LONGEST_FIRST = ("demo_learns", "dagster_operates", "papers_run", "celery_workers", "study_survives", "study_delivers")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [*(name in item.path.name for name in LONGEST_FIRST), True].index(True))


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
    return small_models.whisper(tmp_path_factory.mktemp("small-whisper"), whisper_tiny)


@pytest.fixture(scope="session")
def small(small_whisper, whisper_tiny, tmp_path_factory):
    """A folder for each family, laid out as its published model is."""
    folder = tmp_path_factory.mktemp("small-models")
    return {
        "whisper": small_whisper,
        "large-v3": small_models.whisper_v3(folder / "large-v3", whisper_tiny),
        "wav2vec2": small_models.english_wav2vec2(folder / "wav2vec2"),
        "xls-r": small_models.xls_r(folder / "xls-r"),
        "omniasr": small_models.omniasr(folder / "omniasr"),
    }


@pytest.fixture
def spoken(tmp_path):
    return [write_tones(tmp_path / f"{at}.wav", text) for at, text in enumerate(["kaa ti", "mu tta", "ik|a um", "ta"])]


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


@pytest.fixture(scope="session")
def first_run(tmp_path_factory, small_whisper, dbt_cache):
    folder = tmp_path_factory.mktemp("it's a study")
    for language in ("kin", "swh", "lin"):
        add_clips(folder / language, range(40))
    shutil.copytree(small_whisper, folder / "model")
    shutil.copytree(dbt_cache, folder / "home" / "cache" / "dbt")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XFER_HOME", str(folder / "home"))
        study = write_study(folder, experiments=[EXPERIMENT])
        return folder, xfer("plan", study), xfer("run", study), xfer("run", study)


@pytest.fixture
def study(first_run, tmp_path):
    """The finished study, moved with its data, model and store to another folder."""
    shutil.copytree(first_run[0], tmp_path, dirs_exist_ok=True)
    return tmp_path / "study.yaml"
