import unicodedata

import dagster as dg
import numpy as np
import pytest
import soundfile
import yaml

from xfer_assets.corpus.tags import Cleaner
from xfer_assets.defs.assets import step_assets
from xfer_assets.errors import XferError
from xfer_assets.store import Store
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan
from xfer_assets.study.reading import Cleaning
from xfer_assets_tests.making import add_clips, read, write_noise, write_study, xfer, xfer_error
from xfer_assets_tests.test_annotations_are_read import write_elan


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("a [NOISE] b <laugh> (coughs) c", "a b c"),
        ("[cs]good morning[cs] [p] ka", "good morning ka"),
        ("dem [the people] [don] talk (p)", "dem [the people] [don] talk (p)"),
        ("<<fs>ka> <p:> kah <<wip>> bong <<fp>>", "ka kahbong"),
        ("nan NA null XXX maxxx", "nan NA null XXX maxxx"),
        *((text, None) for text in ("a xxx", "a [inaudible]", "<unk> a", "<<ui>ka> a", "****", "a (())", "a [?]")),
    ],
)
def test_tags_go_and_spoken_words_stay(written, kept):
    text, is_unintelligible = Cleaner(Cleaning()).clean(written)
    assert (None if is_unintelligible else text) == kept


def test_a_language_overrules_the_usual_tags():
    clean = Cleaner(
        Cleaning(keep=["xxx", "[p]"], remove=["[inaudible]", "eh", "[x.]"], unintelligible="??", replace={"ng": "ŋ"})
    ).clean
    assert clean("xxx [p] [inaudible] eh nge [x.] [xy] behu") == ("xxx [p] ŋe [xy] behu", False)
    assert clean("a ?? b")[1]


def append(corpus, **clips):
    with (corpus / "metadata.csv").open("a") as table:
        for name, (sound, text) in clips.items():
            soundfile.write(corpus / f"{name}.wav", sound, 16_000)
            table.write(f"{name}.wav,{text},other\n")


def noise(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, round(16_000 * seconds))


def test_low_quality_clips_are_rejected_with_their_reasons(tmp_path):
    add_clips(corpus := tmp_path / "kin", [])
    bursts = np.repeat([1, 0.01] * 2, 4000)
    clips = {"silent": noise(1) / 1000 + 0.2, "clipped": (30 * noise(1) * bursts).clip(-1, 1), "noisy": noise(1)}
    append(corpus, **{name: (sound, name) for name, sound in clips.items()})
    append(corpus, **{f"good{n}": (noise(1, n) * bursts, f"good {n}") for n in range(6)})
    (tmp_path / "out.txt").write_text("\ufeffgood0.wav\r\n\r\n")
    study = write_study(tmp_path, ["kin"], filters={"min_snr_db": 20})
    study.write_text(study.read_text().replace("corpus: kin", "corpus: kin\n    exclude_file: out.txt"))
    reasons = {row["utterance_id"]: row["reason"] for row in xfer("inspect", study)["rejections"]}
    assert reasons == {f"{name}.wav": name for name in clips} | {"good0.wav": "excluded"}


def test_an_excluded_speaker_is_never_copied_and_a_misspelt_one_is_an_error(tmp_path):
    add_clips(tmp_path / "kin", range(20))
    kept, dropped = read(tmp_path / "kin", Store().audio, exclude=["s3"])
    assert dropped == {"clips/13.wav": "excluded", "clips/3.wav": "excluded"} and Store().audio.ids() == set(
        kept["audio_id"]
    )
    with pytest.raises(XferError, match="'S33', which is no utterance"):
        read(tmp_path / "kin", exclude=["S33"])


@pytest.fixture
def flawed(tmp_path):
    add_clips(corpus := tmp_path / "kin", range(40))
    append(corpus, **{f"same{n}": (noise(0.5, n), "ka") for n in range(5)})
    append(corpus, wordy=(noise(0.5, 7), "ka " * 60), mute=(noise(20, 8), "a"))
    append(
        corpus,
        c1=(noise(0.5, 9), "é"),
        c2=(noise(0.5, 10), "é é"),
        d=(noise(0.5, 11), unicodedata.normalize("NFD", "à")),
    )
    soundfile.write(corpus / "twin.flac", soundfile.read(corpus / "clips" / "0.wav", dtype="int16")[0], 16_000)
    header, *rows = [*(corpus / "metadata.csv").read_text().splitlines(), "twin.flac,twin,s1"]
    lines = [f"{header},split", *(f"{row},{'test' if row.startswith(('same0', 'd.')) else 'train'}" for row in rows)]
    (corpus / "metadata.csv").write_text("\n".join(lines))
    return corpus


def test_each_check_names_its_offenders(flawed):
    assert {name: sorted(check["such_as"]) for name, check in xfer("inspect", flawed)["checks"].items()} == {
        "no_duplicate_audio": ["twin.flac"],
        "no_repeated_text": [f"same{n}.wav" for n in range(5)],
        "text_fits_duration": ["mute.wav", "wordy.wav"],
        "one_unicode_form": ["d.wav"],
        "no_speaker_leakage": ["d.wav", "same0.wav"],
        "no_sentence_leakage": ["same0.wav"],
        "test_characters_are_in_train": ["à (U+00E0)"],
    }


def test_the_checks_show_in_dagster(flawed, tmp_path):
    add_clips(tmp_path / "swh", range(200))
    study = write_study(tmp_path, ["kin", "swh"], [{"sources": "swh"}])
    assets, instance = step_assets(Plan(load_study(study)), Store()), dg.DagsterInstance.ephemeral()
    dg.materialize(assets, selection="trial/study", instance=instance)

    def checks(language):
        result = dg.materialize(
            assets, selection=["trial/corpus", "trial/split"], partition_key=language, instance=instance
        )
        return {check.check_name: check for check in result.get_asset_check_evaluations()}

    assert checks("kin")["no_duplicate_audio"].metadata["such_as"].value == ["twin.flac"]
    assert [check.passed for check in checks("swh").values()] == [True] * 7


def test_a_study_refuses_a_corpus_that_is_mostly_rejected(tmp_path):
    add_clips(tmp_path / "kin", range(40))
    for number in range(21):
        (tmp_path / "kin" / "clips" / f"{number}.wav").write_bytes(b"broken %d" % number)
    assert "Only 19 of 40 utterances can be used: 21 unreadable_audio" in xfer_error(
        "run", write_study(tmp_path, ["kin"])
    )


def test_init_finds_the_languages_of_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("Kinyarwanda", "no", "common-voice/nan"):
        add_clips(tmp_path / "data" / name, range(30))
    write_noise(tmp_path / "data" / "radio yor" / "a.wav")
    xfer("init", "data", "--target", "kin")
    assert yaml.safe_load((tmp_path / "study.yaml").read_text())["languages"]["kin"] == {"corpus": "data/Kinyarwanda"}
    study = load_study(tmp_path / "study.yaml")
    assert list(study.languages) == ["kin", "nan", "no", "radio-yor"] and study.languages["radio-yor"].audio
    assert study.experiments[0].sources == (("nan",), ("no",))
    assert "exists already" in xfer_error("init", "data", "--target", "kin")
    assert "No folder in" in xfer_error("init", "data", "--target", "wbp", "--output", "b.yaml")


def test_init_takes_a_folder_of_elan_files_for_the_target(tmp_path):
    write_noise(tmp_path / "field" / "story.wav", 5)
    write_elan(
        tmp_path / "field" / "story.eaf", [(name, None, [(0, 900, name.lower())]) for name in ("Dalabon", "Kriol")]
    )
    arguments = "init", tmp_path / "field", "--target", "ngk", "--output", tmp_path / "s.yaml"
    assert "Kriol (type default-lt, 1 annotations)" in xfer_error(*arguments)
    xfer(*arguments, "--tier", "Dalabon")
    assert xfer("inspect", tmp_path / "s.yaml")["samples"][0]["text"] == "dalabon"
