"""Every format is given the same two utterances."""

import base64
import gzip
import json
import unicodedata
import zipfile

import av
import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from xfer_assets.corpus import audio, media
from xfer_assets.errors import XferError
from xfer_assets_tests.making import read, write_noise, xfer

EXPECTED = [["NA", "no", 1.5], ["ẹ̀kọ́ null", "nan", 1.25]]
TABLE = "file,start,end,text,speaker\ncafé.wav,0.5,2,NA,no\ncafé.wav,2.5,3.75,ẹ̀kọ́ null,nan\n"


def found(corpus, **settings):
    kept, dropped = read(corpus, **settings)
    assert not dropped
    return kept.sort_values("text")[["text", "speaker", "duration"]].to_numpy().tolist()


@pytest.fixture
def long(tmp_path):
    write_noise(tmp_path / "café.wav", 4)
    return tmp_path


@pytest.fixture
def clips(tmp_path):
    paths = [tmp_path / "no" / "1.wav", tmp_path / "nan" / "2.flac"]
    for path, (*_, seconds) in zip(paths, EXPECTED, strict=True):
        write_noise(path, seconds)
    return paths


@pytest.mark.parametrize(
    "saved",
    [
        TABLE,
        "\ufeffMy story\r\n\r\n"
        + TABLE.replace(",", ";").replace(".5", ",5").replace(".75", ",75").replace("\n", "\r\n"),
        unicodedata.normalize("NFD", TABLE).replace("wav", "WAV"),
        TABLE.replace("start,end", "Begin Time,End Time").replace("0.5,2", "00:00:00.500,00:00:02.000"),
        TABLE.replace("start,end", "start_ms,end_ms").replace("0.5,2", "500,2000").replace("2.5,3.75", "2500,3750"),
        TABLE.replace("café", r"C:\old\café"),
    ],
    ids=["clean", "excel", "nfd", "clock", "milliseconds", "stale"],
)
def test_a_table_of_segments(long, saved):
    (long / "segments.csv").write_bytes(saved.encode())
    assert found(long) == EXPECTED


def test_an_unclear_time_is_named(long):
    (long / "a.tsv").write_text("file\tstart\tend\ttext\ncafé.wav\t1.234,5\t2\tx\n")
    with pytest.raises(XferError, match=r"'1\.234,5' is not a time"):
        read(long)


def test_times_that_only_say_where_a_clip_came_from_cut_nothing(clips, tmp_path):
    (tmp_path / "metadata.csv").write_text(
        "file,start,end,text,speaker\nno/1.wav,1,2.5,NA,no\nnan/2.flac,60,61.25,ẹ̀kọ́ null,nan"
    )
    assert found(tmp_path) == EXPECTED


def test_a_workbook_with_its_own_column_names(long):
    book = openpyxl.Workbook()
    book.active.append(["About"])
    rows = [
        ["Feldarbeit"],
        [],
        ["Datei", "start", "end", "Äußerung", "Speaker"],
        ["café.wav", 0.5, 2, "NA", "no"],
        [None],
    ]
    sheet = book.create_sheet()
    for row in [*rows, ["café.wav", 2.5, 3.75, "ẹ̀kọ́ null", "nan"]]:
        sheet.append(row)
    book.save(long / "Texte.xlsx")
    assert found(long, columns={"audio": "Datei", "text": "äußerung"}) == EXPECTED
    assert xfer("inspect", long, "--column", "audio=Datei", "--column", "text=Äußerung")["utterances"] == 2
    with pytest.raises(XferError, match="under `columns`"):
        read(long)


def test_archives_that_unpack_past_the_limit_are_refused(long, monkeypatch):
    monkeypatch.setattr("xfer_assets.corpus.tables.MAX_TABLE_MEGABYTES", 1)
    with zipfile.ZipFile(long / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", " " * 2**21)
    (long / "cuts.jsonl.gz").write_bytes(gzip.compress(b" " * 2**21))
    for name in ("a.xlsx", "cuts.jsonl.gz"):
        with pytest.raises(XferError, match="limit of 1 MB"):
            read(long / name)


def test_kaldi_and_its_commands_are_never_run(long):
    (data := long / "data" / "train").mkdir(parents=True)
    (data / "wav.scp").write_text(f"r café.wav\nq touch {long / 'ran'} |\n")
    (data / "segments").write_text("a r 0.5 2\nb\tr 2.75 -1\n")
    (data / "text").write_text("a NA\n\nb  ẹ̀kọ́ null\n")
    (data / "utt2spk").write_text("a no\nb nan\n")
    assert found(data) == found(data.parent) == EXPECTED
    (data / "segments").write_text("a q 0 1\n")
    assert read(data)[1] == {"a": "audio_is_a_command", "b": "missing_audio"} and not (long / "ran").exists()


def test_nemo(long):
    for name, offset, (text, speaker, duration) in zip(("train", "dev"), (0, 2.5), EXPECTED, strict=True):
        row = {
            "audio_filepath": "/old/café.wav",
            "offset": offset,
            "duration": duration,
            "text": text,
            "speaker": speaker,
        }
        (long / f"{name}_manifest.json").write_text(json.dumps(row))
    assert found(long) == EXPECTED and list(read(long)[0]["corpus_split"]) == ["train", "validation"]


def test_lhotse_cuts_and_supervisions(long):
    recording = {"id": "r", "sources": [{"type": "file", "channels": [0], "source": "café.wav"}]}
    supervisions = [
        {
            "id": speaker,
            "recording_id": "r",
            "start": start,
            "duration": duration,
            "channel": 0,
            "text": text,
            "speaker": speaker,
        }
        for start, (text, speaker, duration) in zip((0, 2), EXPECTED, strict=True)
    ]
    cut = {"id": "c", "start": 0.5, "supervisions": supervisions, "recording": recording}
    (long / "cuts.jsonl.gz").write_bytes(gzip.compress(json.dumps(cut).encode()))
    assert found(long) == EXPECTED and sorted(read(long)[0]["start"]) == [0.5, 2.5]
    (long / "recordings_test.jsonl").write_text(json.dumps(recording))
    (long / "supervisions_test.jsonl").write_text("\n".join(map(json.dumps, supervisions)))
    assert found(long) == EXPECTED and set(read(long)[0]["corpus_split"]) == {"test"}
    (long / "recordings_test.jsonl").write_text(json.dumps(recording).replace('"file"', '"command"'))
    assert set(read(long)[1].values()) == {"audio_is_a_command"}


def test_transcripts_beside_their_clips(clips, tmp_path):
    clips[0].with_suffix(".TXT").write_text("\ufeffNA\r\n")
    clips[1].with_suffix(".lab").write_text("ẹ̀kọ́\nnull")
    assert found(tmp_path) == EXPECTED


def test_fleurs(tmp_path):
    for split, (text, _, seconds) in zip(("train", "dev"), EXPECTED, strict=True):
        write_noise(tmp_path / "audio" / split / "7.wav", seconds)
        (tmp_path / f"{split}.tsv").write_text(f"12\t7.wav\t{text}\tlower\tl o w |\t24000\tFEMALE\n")
    assert found(tmp_path) == [[text, "", seconds] for text, _, seconds in EXPECTED]


def test_common_voice_with_its_new_columns(clips, tmp_path):
    (tmp_path / "clips").mkdir()
    rows = [
        "client_id\tpath\tsentence_id\tsentence\tsentence_domain\tup_votes\tdown_votes\tage\tgender\taccents\tvariant\tlocale\tsegment"
    ]
    for path, (text, speaker, _) in zip(clips, EXPECTED, strict=True):
        path.rename(tmp_path / "clips" / path.name)
        rows.append(f"{speaker}\t{path.name}\tab12\t{text}" + "\t" * 9)
    (tmp_path / "validated.tsv").write_text("\n".join(rows))
    assert found(tmp_path) == EXPECTED


def test_parquet_as_waxal_and_afrivoices_have_it(clips, tmp_path):
    sounds, (texts, speakers, _) = [path.read_bytes() for path in clips], zip(*EXPECTED, strict=True)
    (waxal := tmp_path / "waxal").mkdir()
    table = pyarrow.table(
        {"speaker_id": speakers, "transcription": texts, "audio": [{"bytes": each, "path": "x"} for each in sounds]}
    )
    for name in ("lug-test-00000", "lug-unlabeled-00000"):
        pyarrow.parquet.write_table(table, waxal / f"{name}.parquet")
    assert found(waxal) == EXPECTED

    place = tmp_path / "voices" / "dev_test" / "scripted"
    for name in ("audios", "files"):
        (place / name).mkdir(parents=True)
    cells = [{"bytes": sounds[0], "path": None}, {"bytes": base64.b64encode(sounds[1]), "path": None}]
    table = pyarrow.table({"audio": cells, "filename": ["a.wav", "b.wav"], "recorder_uuid": speakers})
    pyarrow.parquet.write_table(table, place / "audios" / "0.parquet")
    (place / "files" / "transcripts.csv").write_text(
        "mediaPathId,actualSentence\nx/b.wav,ẹ̀kọ́ [cs]null[cs]\nx/a.wav,[p] NA\n"
    )
    kept = read(tmp_path / "voices")[0]
    assert found(tmp_path / "voices") == EXPECTED and set(kept["corpus_split"]) == {"test"}
    assert set(kept["audio_id"]) == set(read(waxal)[0]["audio_id"])


@pytest.mark.parametrize(
    ("suffix", "codec", "video"), [(".m4a", "aac", False), (".mp4", "aac", True), (".webm", "libopus", False)]
)
def test_m4a_and_video_are_cut_at_the_right_time(tmp_path, suffix, codec, video):
    time = np.arange(3 * 48_000) / 48_000
    tone = (0.5 * np.sin(2 * np.pi * 440 * time) * (time >= 2)).astype(np.float32)
    with av.open(tmp_path / f"a{suffix}", "w") as file:
        pictures = file.add_stream("mpeg4", 1, width=16, height=16) if video else None
        track, frame = (
            file.add_stream(codec, 48_000),
            av.AudioFrame.from_ndarray(np.stack([tone] * 2), "fltp", "stereo"),
        )
        frame.sample_rate, frame.pts = 48_000, 0
        file.mux([*track.encode(frame), *track.encode(None)])
        if pictures:
            file.mux([*pictures.encode(av.VideoFrame(16, 16, "yuv420p")), *pictures.encode(None)])
    cuts = dict(audio.cut_clips(tmp_path / f"a{suffix}", -1, [audio.Cut(1, 1.95, "before"), audio.Cut(2, 3, "tone")]))
    assert np.abs(cuts["before"]).max() < 300 and np.abs(np.fft.rfft(cuts["tone"], 16_000)).argmax() == 440
    assert np.abs(cuts["tone"][400:1000]).max() == pytest.approx(2**14, rel=0.15)


def test_a_playlist_in_the_place_of_audio_opens_no_other_file(long):
    (long / "a.m4a").write_text("ffconcat version 1.0\nfile other.wav\n")
    write_noise(long / "other.wav")
    assert list(audio.cut_clips(long / "a.m4a", -1, [audio.Cut(0, np.inf, "a")])) == [("a", "unreadable_audio")]


@given(st.lists(st.tuples(st.integers(0, 900), st.integers(1, 300)), max_size=8))
def test_cuts_in_any_order_and_overlap_are_slices_of_the_whole(tmp_path_factory, spans):
    write_noise(path := tmp_path_factory.getbasetemp() / "whole.wav", 1)
    whole = soundfile.read(path, dtype="int16")[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(media, "BLOCK_SAMPLES", 777)
        cuts = dict(
            audio.cut_clips(path, -1, [audio.Cut(at / 1000, (at + size) / 1000, (at, size)) for at, size in spans])
        )
    assert all(np.array_equal(cuts[at, size], whole[16 * at : 16 * (at + size)]) for at, size in spans)
