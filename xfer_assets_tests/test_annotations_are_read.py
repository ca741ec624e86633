import shutil

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from pympi import Eaf

from xfer_assets.corpus import audio
from xfer_assets.corpus.formats import read_corpus
from xfer_assets.corpus.listing import list_content
from xfer_assets.delivery.annotations import WRITERS, Segment, Transcript
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading
from xfer_assets_tests.making import read, write_noise, xfer, xfer_error

SAME = ["utterance_id", "text", "speaker", "recording_id", "start", "end", "overlap"]


def write_elan(path, tiers, media="file:///C:/Users/old/story.wav", origin=None):
    """Each of `tiers` is a name, a participant, and its spans in milliseconds."""
    document = Eaf()
    document.add_linked_file(media, mimetype="audio/x-wav", time_origin=origin)
    for name, participant, spans in tiers:
        document.add_tier(name, part=participant)
        for span in spans:
            document.add_annotation(name, *span)
    path.parent.mkdir(parents=True, exist_ok=True)
    document.to_file(path)
    return document


def write_grid(path, **tiers):
    grid = textgrid.Textgrid(0, 10)
    for name, spans in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, spans, 0, 10))
    grid.save(str(path), "short_textgrid", True)
    write_noise(path.with_suffix(".wav"), 10)


@pytest.fixture(scope="module")
def doreco(test_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("doreco")
    shutil.copytree(test_data / "formats" / "doreco", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    for recording, end in list_content(read_corpus(folder)).groupby("recording_id")["end"].max().items():
        write_noise(folder / "audio" / f"{recording}.wav", end, rate=2000)
    return folder


def test_every_doreco_unit_is_kept_or_rejected(doreco):
    facts = xfer("inspect", doreco)
    assert (facts["format"], facts["utterances"] + sum(facts["rejected"].values()), facts["speakers"]) == (
        "doreco",
        1978,
        5,
    )
    assert facts["rejected"]["unintelligible"] > 50 and "missing_audio" not in facts["rejected"]


@pytest.mark.parametrize(("recording", "units"), [("20110518b_005_LB_ND", 97), ("20120717_008_MT", 39)])
def test_dorecos_three_versions_give_the_same_utterances(doreco, recording, units):
    table = list_content(read_corpus(doreco)).query("recording_id.str.endswith(@recording)")
    assert len(table) == units and not any("<" in text for text in table.loc[table["reason"] == "", "text"])
    for suffix in ("eaf", "TextGrid"):
        other = list_content(read_corpus(doreco / f"doreco_ngal1292_{recording}.{suffix}"))
        assert other[[*SAME, "audio_id", "reason"]].to_dict("records") == table[[*SAME, "audio_id", "reason"]].to_dict(
            "records"
        )


def test_real_textgrids(test_data):
    kept, dropped = read(test_data / "formats" / "textgrid")
    by_file = kept.groupby("recording_id")
    assert not dropped and by_file["speaker"].agg(set).tolist() == [{""}, {"michael", "sickmichael"}, {"speaker_one"}]
    words = by_file.get_group("cold_corpus").sort_values("start")
    assert len(" ".join(words["text"]).split()) == 64 and words["text"].iloc[0].startswith(
        "uh so this is the sick corpus"
    )
    assert len(by_file.get_group("michaelandsickmichael")) == 7


@pytest.mark.parametrize("format", ["elan", "textgrid"])
def test_a_models_own_transcript_is_no_reference_until_a_person_says_so(tmp_path, format):
    write_noise(recording := tmp_path / "story.wav", 10)
    suffix, write = WRITERS[format]
    write(Transcript(recording, 10, [Segment(1, 2, "maji")]), recording.with_suffix(suffix))
    assert [entry.reason for entry in read_corpus(tmp_path)] == ["automatic_transcript"]
    for tier, reason in ("automatic transcript", ""), ("Automatic Transcript", ""), ("*", "automatic_transcript"):
        assert [entry.reason for entry in read_corpus(tmp_path, Reading(tier=tier))] == [reason]


def test_a_persons_tier_is_taken_before_the_automatic_one(tmp_path):
    write_grid(tmp_path / "a.TextGrid", Ana=[(1, 2, "maji")], **{"automatic transcript": [(1, 2, "mahi")]})
    assert [(entry.text, entry.reason) for entry in read_corpus(tmp_path)] == [("maji", "")]


def test_the_offset_is_applied_and_a_stale_path_finds_the_audio(tmp_path):
    ramp = np.linspace(0, 0.9, 10 * 16_000)
    (tmp_path / "Media").mkdir()
    soundfile.write(tmp_path / "Media" / "Story.FLAC", ramp, 16_000)
    write_elan(
        tmp_path / "notes" / "a.eaf", [("tx", "Ana", [(1000, 2000, "nan"), (7500, 9000, "late")])], origin="2000"
    )
    kept, dropped = read(tmp_path, store := audio.AudioStore(tmp_path / ".store"))
    assert kept[["text", "speaker", "duration"]].to_numpy().tolist() == [["nan", "Ana", 1]]
    assert audio.load(store.path(kept["audio_id"][0])) == pytest.approx(ramp[48_000:64_000], abs=1e-4)
    assert list(dropped.values()) == ["outside_recording"]


def test_the_transcript_is_found_under_a_tier_of_ids_at_any_depth(tmp_path):
    write_noise(tmp_path / "story.wav", 5)
    document = write_elan(tmp_path / "story.eaf", [("top", "Ana", [(0, 1000, "story_001"), (2000, 3000, "story_002")])])
    document.add_linguistic_type("dependent", "Symbolic_Association", timealignable=False)
    for name, parent, texts in ("ft@A", "top", ["one", "two"]), ("tx@A", "ft@A", ["rimwe", "kabiri"]):
        document.add_tier(name, "dependent", parent)
        for index, (above, text) in enumerate(
            zip(document.tiers[parent][0] or document.tiers[parent][1], texts, strict=True)
        ):
            document.tiers[name][1][f"a{len(document.tiers)}0{index}"] = (above, text, None, None)
    document.to_file(tmp_path / "story.eaf")
    assert read(tmp_path)[0][["text", "start", "speaker"]].to_numpy().tolist() == [
        ["rimwe", 0, "A"],
        ["kabiri", 2, "A"],
    ]
    assert list(read(tmp_path, tier="FT@*")[0]["text"]) == ["one", "two"]
    assert list(read(tmp_path, tier="type:default-lt")[0]["text"]) == ["story_001", "story_002"]


def test_an_ambiguous_tier_is_asked_for_with_a_sample_of_each(tmp_path):
    write_grid(tmp_path / "a.TextGrid", Dalabon=[(1, 2, "nunh")], English=[(1, 2, "that one")])
    assert "Dalabon (1 annotations): 'nunh'\n  English (1 annotations): 'that one'" in xfer_error("inspect", tmp_path)
    assert xfer("inspect", tmp_path, "--tier", "dalabon")["samples"][0]["text"] == "nunh"
    assert "no annotation on Kriol. Its tiers are" in xfer_error("inspect", tmp_path, "--tier", "Kriol")


def test_overlap_is_measured_unless_the_speakers_have_their_own_channels(tmp_path):
    write_grid(tmp_path / "a.TextGrid", Ana=[(0, 4, "a"), (8, 9, "c")], Ben=[(3, 5, "b"), (6, 7, "d")])
    assert list(read(tmp_path)[0]["overlap"]) == [0.25, 0, 0.5, 0]
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 160_000)
    soundfile.write(tmp_path / "a.wav", np.stack([noise, noise / 100], axis=1), 16_000)
    kept, _ = read(tmp_path, channels={"Ana": 1, "Ben": 2})
    assert not kept["overlap"].any() and kept["level_db"].to_numpy() == pytest.approx([-10, -10, -50, -50], abs=1)
    with pytest.raises(XferError, match="'Bob', which is no speaker"):
        read(tmp_path, channels={"Bob": 1})


def test_a_broken_file_is_rejected_and_both_programs_files_are_read(tmp_path, monkeypatch):
    write_noise(tmp_path / "story.wav", 5)
    write_elan(
        tmp_path / "story.eaf", [("default", None, [(1000 * n, 1000 * n + 900, f"word {n} more") for n in range(4)])]
    )
    write_grid(tmp_path / "other.TextGrid", text=[(1, 2, "ŋa")])
    (tmp_path / "other.TextGrid").write_text((tmp_path / "other.TextGrid").read_text(), encoding="utf-16")
    (tmp_path / "broken.eaf").write_text("<ANNOTATION_DOCUMENT")
    (tmp_path / "metadata.csv").write_text("name,genre\nstory,narrative\n")
    opened, open_sound = [], audio.open_sound
    monkeypatch.setattr(audio, "open_sound", lambda source: opened.append(source.name) or open_sound(source))
    kept, dropped = read(tmp_path)
    assert (len(kept), kept["text"][0], dropped) == (5, "ŋa", {"broken.eaf": "unreadable_annotation"})
    assert sorted(opened) == ["other.wav", "story.wav"]
