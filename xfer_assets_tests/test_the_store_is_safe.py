import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pandera.errors
import pytest

from xfer_assets import parquet, schemas
from xfer_assets.digests import file_digests
from xfer_assets.errors import XferError
from xfer_assets.store import Store


def test_a_failed_build_publishes_nothing():
    def build(folder):
        (folder / "half").touch()
        assert Store().find("model", "f") is None
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Store().publish("model", "f", {}, build)
    assert not list(Store().artifacts.glob("model/f*"))


def test_what_a_killed_build_left_is_not_published():
    (Store().artifacts / "model" / "f.partial" / "half").mkdir(parents=True)
    artifact, _ = Store().publish("model", "f", {}, lambda _: {})
    assert [path.name for path in artifact.folder.iterdir()] == ["manifest.json"]


def test_rivals_build_once():
    start = threading.Barrier(4)

    def publish(name):
        start.wait()
        artifact, was_built = Store().publish("model", "f", {}, lambda _: {"by": name})
        return artifact.facts["by"], was_built

    with ThreadPoolExecutor(4) as pool:
        names, built = zip(*pool.map(publish, "abcd"), strict=True)
    assert (len(set(names)), sum(built)) == (1, 1)


def test_an_invalid_table_is_not_written(tmp_path):
    with pytest.raises(pandera.errors.SchemaError):
        table = pd.DataFrame({"audio_id": ["a", "a"], "hypothesis": "", "looped": False})
        parquet.write_table(table, schemas.Transcripts, tmp_path / "t.parquet")
    assert not list(tmp_path.iterdir())


def test_data_from_a_later_format_is_refused(tmp_path, monkeypatch):
    artifact, _ = Store().publish("model", "f", {}, lambda _: {})
    manifest = artifact.folder / "manifest.json"
    assert json.loads(manifest.read_text())["format_version"] == 1
    manifest.write_text('{"format_version": 99}')
    with pytest.raises(XferError, match="format 99"):
        _ = artifact.facts

    monkeypatch.setattr(parquet, "FORMAT_VERSION", 99)
    parquet.write_table(pd.DataFrame(columns=["utterance_id", "text", "reason"]), schemas.Dropped, tmp_path / "t")
    with pytest.raises(XferError, match="format 99"):
        parquet.read_table(tmp_path / "t")


def test_an_edit_that_keeps_size_and_date_is_noticed(tmp_path):
    path, cache = tmp_path / "clip", tmp_path / "cache.sqlite"
    path.write_text("one")
    before, status = file_digests([path], cache), path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_text("two")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file_digests([path], cache) != before


def test_git_ignores_a_new_store_and_a_used_folder_is_left_alone(home, tmp_path):
    Store().create()
    assert (home / ".gitignore").read_text() == "*\n"
    Store(tmp_path).create()
    assert not (tmp_path / ".gitignore").exists()
