import json
import os
import unicodedata

import numpy as np
import pytest
import soundfile

from xfer_assets.corpus import audio
from xfer_assets.corpus.audio import AudioStore
from xfer_assets.corpus.formats import read_corpus
from xfer_assets.corpus.ingest import ingest
from xfer_assets.corpus.listing import list_content
from xfer_assets.errors import XferError
from xfer_assets_tests.making import write_noise, xfer, xfer_error, xfer_failing

CLEAN = 'file_name,transcription,speaker_id\nclips/a.wav,"ẹ̀kọ́, ""ni""",007\nclips/b.wav,NA,null\n'
ROWS = [["clips/a.wav", 'ẹ̀kọ́, "ni"', "007"], ["clips/b.wav", "NA", "null"]]


def rows_of(corpus):
    return list_content(read_corpus(corpus))[["utterance_id", "text", "speaker"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        'Field trip, "2024\n\n' + CLEAN + ",,\n\n",
        'sep=;\nfile_name;transcription;speaker_id;;\nclips\\a.wav;"ẹ̀kọ́, ""ni""";007;;\n./clips/b.wav;NA;null;;',
        'Speaker ID\tFile Name\tTRANSCRIPTION\nnull\tclips/b.wav\tNA\n007\tclips/a.wav\tẹ̀kọ́, "ni"\n',
        CLEAN.replace(",speaker_id", ", speaker_id ").replace(',"ẹ', ', "ẹ'),
        unicodedata.normalize("NFD", CLEAN),
    ],
    ids=["clean", "bom-crlf", "cr", "title-blanks", "excel", "tabs-reordered", "spaces", "nfd"],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "Metadata.CSV").write_bytes(saved.encode())
    assert rows_of(tmp_path) == ROWS


def test_json_lines_read_like_a_table(tmp_path):
    records = [dict(zip(["file_name", "text", "speaker"], row, strict=True)) for row in ROWS]
    (tmp_path / "metadata.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    assert rows_of(tmp_path) == ROWS


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"file_name,transcription\na.wav,one, two\n", "line 2: more cells"),
        (b"file_name,speaker,transcription\na.wav,one\n", "line 2: fewer cells"),
        (b'file_name,transcription\na.wav,"one\nb.wav,two\n', "line 2: a quotation mark"),
        (b"file_name,words\na.wav,one\n", "no header row that names"),
        (b"file_name,text,Text\na.wav,one,two\n", "two columns named"),
        (b"file_name,transcription\n", "lists no utterances"),
        (b"", "no header row"),
        ("file_name,transcription\na.wav,é\n".encode("cp1252"), "Save it as UTF-8"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, saved, message):
    (tmp_path / "metadata.csv").write_bytes(saved)
    with pytest.raises(XferError, match=message):
        read_corpus(tmp_path)


def test_split_folders_are_the_corpus_own_splits(tmp_path):
    for folder in ("train", "dev"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "metadata.csv").write_text("file_name,text\na.wav,one\n")
    assert [(entry.utterance_id, entry.corpus_split, entry.audio) for entry in read_corpus(tmp_path)] == [
        ("dev/a.wav", "validation", tmp_path / "dev" / "a.wav"),
        ("train/a.wav", "train", tmp_path / "train" / "a.wav"),
    ]


def test_common_voice_quotes_never_swallow_rows_and_clips_are_listed_once(tmp_path):
    (tmp_path / "clips").mkdir()
    header, first, second = "client_id\tpath\tsentence\n", 'x\ta.mp3\t"Open\n', 'y\tb.mp3\t"Say ""b""."\n'
    (tmp_path / "validated.tsv").write_text(header + first + second)
    (tmp_path / "test.tsv").write_text(header + second)
    assert [(entry.text, entry.speaker, entry.corpus_split) for entry in read_corpus(tmp_path)] == [
        ('Say "b".', "y", "test"),
        ('"Open', "x", ""),
    ]


def test_every_row_is_kept_or_rejected_with_its_reason(tmp_path, home):
    corpus = tmp_path / "corpus"
    for name, seconds in {"good": 1.8, "long": 30.5, "short": 0.01, "mute": 1}.items():
        write_noise(corpus / f"{name}.wav", seconds)
    (corpus / "twin.wav").write_bytes((corpus / "good.wav").read_bytes())
    (corpus / "broken.wav").write_bytes(b"RIFF nonsense")
    names = ["good", "long", "short", "twin", "broken", "absent"]
    (corpus / "metadata.csv").write_text("file_name,text\nmute.wav,...\n" + "".join(f"{n}.wav,{n}\n" for n in names))
    facts, error = xfer_failing("inspect", corpus)
    assert "Only 1 of 7 utterances can be used" in error and "1 missing_audio (such as absent.wav)" in error
    assert (facts["utterances"], facts["hours"], facts["speakers"]) == (1, pytest.approx(0.0005), 0)
    assert {row["utterance_id"]: row["reason"] for row in facts["rejections"]} == {
        "long.wav": "too_long",
        "short.wav": "too_short",
        "mute.wav": "empty_text",
        "twin.wav": "duplicate_audio",
        "broken.wav": "unreadable_audio",
        "absent.wav": "missing_audio",
    }
    assert sum(facts["rejected"].values()) == 6
    assert not home.exists()


def test_audio_becomes_16_khz_mono_once(tmp_path, monkeypatch):
    tone = 0.8 * np.sin(2 * np.pi * 440 * np.arange(44_100) / 44_100)
    soundfile.write(tmp_path / "a.flac", np.stack([0 * tone, tone], axis=1), 44_100)
    (tmp_path / "metadata.csv").write_text("file_name,text\na.flac,la\n")
    store, listing = (
        audio.AudioStore(tmp_path / "store", tmp_path / "clips.sqlite"),
        list_content(read_corpus(tmp_path)),
    )
    utterances, _ = ingest(listing, store)
    samples = audio.load(store.path(utterances["audio_id"][0]))
    assert samples.shape == (16_000,)
    assert np.abs(np.fft.rfft(samples)).argmax() == 440
    assert samples[1000:-1000].max() == pytest.approx(0.4, abs=0.01)

    monkeypatch.setattr(audio, "open_sound", lambda _: pytest.fail("decoded again"))
    assert ingest(listing, store)[0].equals(utterances)


def test_a_folder_that_is_no_corpus_says_what_was_expected(tmp_path):
    assert "metadata.csv" in xfer_error("inspect", tmp_path)
    assert "no corpus at" in xfer_error("inspect", tmp_path / "absent")


@pytest.mark.parametrize(
    ("folder", "count", "speakers", "rejected"), [("swh", 150, 1, {"too_long": 4}), ("common-voice/en", 100, 95, {})]
)
def test_real_corpora(test_data, folder, count, speakers, rejected):
    facts = xfer("inspect", test_data / "speech" / folder)
    assert (facts["utterances"], facts["speakers"], facts["rejected"]) == (count, speakers, rejected)


@pytest.mark.parametrize("change", ["touched", "rewritten", "removed"])
def test_a_file_that_changes_after_it_was_listed_is_not_stored_under_its_old_hash(change, tmp_path):
    write_noise(recording := tmp_path / "a.wav", 1)
    recording.with_suffix(".txt").write_text("one")
    listing, store = list_content(read_corpus(tmp_path)), AudioStore(tmp_path / "store")
    if change == "touched":
        os.utime(recording, (0, 0))
        assert list(ingest(listing, store)[0]["duration"]) == [1]
        return
    write_noise(recording, 2) if change == "rewritten" else recording.unlink()
    with pytest.raises(XferError, match="changed while it was being read"):
        ingest(listing, store)
    assert not store.ids()
