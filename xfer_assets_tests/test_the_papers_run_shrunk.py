"""Both papers' study files, from start to end, on synthetic stand-in corpora and very small models."""

import shutil
from pathlib import Path

import pytest
import yaml

from xfer_assets.study.loading import load_study
from xfer_assets_tests.making import add_clips, xfer, xfer_error

STUDIES = Path(__file__).parents[1] / "studies"


@pytest.fixture
def extend(tmp_path, home, dbt_cache):
    def write(paper, **changes):
        shutil.copytree(dbt_cache, home / "cache" / "dbt", dirs_exist_ok=True)
        codes = load_study(STUDIES / paper).languages
        study = {"extends": str(STUDIES / paper), "languages": {code: {"corpus": code} for code in codes}}
        for code, more in changes.pop("languages", {}).items():
            study["languages"][code] |= more
        (tmp_path / "small.yaml").write_text(yaml.safe_dump(study | changes))
        return tmp_path / "small.yaml"

    return write


def test_shrinking_changes_only_what_it_names(extend, tmp_path):
    shrink = {
        "experiments": ["f2-lora"],
        "model": "openai/whisper-tiny",
        "source_hours": 0.5,
        "training": {"epochs": 2},
    }
    study, paper = load_study(extend("relatedness.yaml", shrink=shrink)), load_study(STUDIES / "relatedness.yaml")
    (small,), full = study.experiments, paper.experiments[1]
    assert small.model_copy(update={key: getattr(full, key) for key in ("model", "source_hours", "training")}) == full
    assert (small.model, small.source_hours) == ("openai/whisper-tiny", (0.5,))
    assert small.training.given_for(10) == full.training.given_for(10) | {"epochs": (2,)}
    assert (study.languages["luo"].corpus, study.languages["luo"].group) == (tmp_path / "luo", "related")


def test_paths_stay_relative_to_the_file_that_gives_them(tmp_path):
    (tmp_path / "mine.yaml").write_text(f"extends: {STUDIES / 'warlpiri.yaml'}\nname: mine")
    assert load_study(tmp_path / "mine.yaml") == load_study(STUDIES / "warlpiri.yaml").model_copy(
        update={"name": "mine"}
    )


def test_mistakes_in_extending_are_named(extend, tmp_path):
    assert "Did you mean 'f1'" in xfer_error("plan", extend("relatedness.yaml", shrink={"experiments": "F1"}))
    assert "circle" in xfer_error("plan", extend("relatedness.yaml", extends="small.yaml"))
    assert "Cannot read" in xfer_error("plan", extend("relatedness.yaml", extends="none.yaml"))


def stand_ins(study):
    for language in load_study(study).languages.values():
        add_clips(language.corpus, range(12))


def test_the_relatedness_paper(extend, small):
    models = {
        "openai/whisper-small": small["whisper"],
        "openai/whisper-large-v3": small["large-v3"],
        "facebook/wav2vec2-xls-r-300m": small["xls-r"],
        "hf-audio/omniasr-ctc-7b-v2": small["omniasr"],
    }
    shrink = {
        "model": {name: str(folder) for name, folder in models.items()},
        "source_hours": [0.0002],
        "target_hours": [0.0002],
        "window": "compact",
        "training": {"epochs": 1, "learning_rate": 1e-5},
    }
    study = extend("relatedness.yaml", shrink=shrink)
    stand_ins(study)
    outcome = xfer("run", study)
    assert outcome["trained"] == xfer("plan", study, "--design")["distinct_models"] == 60
    assert len(outcome["results"]) == 7 * 5 + 2 and len(outcome["verdicts"]) == 8
    # The fourth factor has no unrelated source of its own.
    for kind in ("related against unrelated", "related against baseline"):
        assert len({row["experiment"] for row in outcome["comparisons"] if row["comparison"] == kind}) == 8


def test_the_warlpiri_paper(extend, small):
    models = {"openai/whisper-small": str(small["whisper"]), "facebook/wav2vec2-large-xlsr-53": str(small["xls-r"])}
    study = extend(
        "warlpiri.yaml",
        languages={"wbp": {"filters": {"min_snr_db": 0}, "split": {"train": "2s", "validation": "0.5s", "test": "1s"}}},
        split={"by": "utterance"},
        similarity={"language_id": str(small["whisper"]), "encoders": [str(small["xls-r"])], "utterances": 3},
        shrink={"model": models, "source_hours": [0.0002], "training": {"epochs": 1}},
    )
    stand_ins(study)
    outcome = xfer("run", study)
    assert (outcome["trained"], len(outcome["results"]), len(outcome["ranking"])) == (8 + 9 + 2, 2 * 9 + 2, 11)
    assert {row["source_group"] for row in outcome["results"] if row["source"]} == {"unrelated"}
    assert "syntax_hamming" in (Path(outcome["report"]).parent / "tables" / "advice.csv").read_text()
