"""Against a local server that answers as the Hugging Face hub does."""

import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import soundfile
from huggingface_hub import constants

from xfer_assets.errors import XferError
from xfer_assets.steps.data import CorpusStep
from xfer_assets.store import Store
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.loading import load_study
from xfer_assets.study.plan import Plan
from xfer_assets_tests.making import xfer, xfer_error

COMMIT, PAGE, TOKEN = "c" * 40, 3, "hf_made_up"
CARD = {
    "configs": [
        {"config_name": f"{code}_asr", "data_files": [{"split": "train", "path": f"data/**/{code}-*"}]}
        for code in ("lug", "ach")
    ]
}


def shard(seed):
    """Ten clips of one second."""
    rows = []
    for number in range(10 * seed, 10 * seed + 10):
        soundfile.write(
            sound := io.BytesIO(), np.random.default_rng(number).uniform(-0.3, 0.3, 8000), 8000, format="WAV"
        )
        rows.append({"speaker_id": number % 7, "transcription": f"ka {number}", "audio": {"bytes": sound.getvalue()}})
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


NAMES = ["ach-train-0", "lug-unlabeled-0", *(f"lug-train-{n}" for n in range(5)), "lug-test-0"]
FILES = {f"data/ASR/{name}.parquet": shard(seed) for seed, name in enumerate(NAMES)}


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", headers=(), length=None):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        server.requests.append(self.path)
        if "/org/speech" not in url.path:
            return self.answer(404, headers={"X-Error-Code": "RepoNotFound"})
        if "/tree/" in url.path:
            first = int(parse_qs(url.query).get("cursor", [0])[0])
            page = [
                {"type": "file", "path": name, "size": len(FILES[name]), "oid": "0"}
                for name in list(FILES)[first:][:PAGE]
            ]
            more = f'<{constants.ENDPOINT}{url.path}?cursor={first + PAGE}>; rel="next"'
            return self.answer(200, json.dumps(page).encode(), {"Link": more} if first + PAGE < len(FILES) else {})
        if url.path.startswith("/api/"):
            return self.answer(200, json.dumps({"id": "org/speech", "sha": COMMIT, "cardData": CARD}).encode())
        if server.is_gated and self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.answer(401, headers={"X-Error-Code": "GatedRepo"})
        body = FILES[name := url.path.partition(f"/resolve/{COMMIT}/")[2]]
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest()}
        if self.command == "HEAD":
            return self.answer(200, body, headers)
        if len(server.downloads) >= server.breaks_after:
            return self.answer(200, body[:1000], headers, length=len(body))
        server.downloads.append(name)
        first = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        return self.answer(206 if first else 200, body[first:], headers)

    do_HEAD = do_GET


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.downloads, server.is_gated, server.breaks_after = [], [], False, 99
        endpoint = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(
            constants,
            "HUGGINGFACE_CO_URL_TEMPLATE",
            constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint),
        )
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("time.sleep", lambda _: None)
        # Never the developer's own.
        monkeypatch.setenv("HF_TOKEN", "hf_wrong")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def corpus(tmp_path):
    def materialize(seconds, split="{}"):
        hours = seconds if seconds == "all" else seconds / 3600
        (tmp_path / "s.yaml").write_text(
            f"name: s\ntarget: lug\nsplit: {split}\nlanguages:\n  lug:\n    corpus: hf://datasets/org/speech/lug_asr\n"
            f"experiments: [{{target_hours: {hours}}}]"
        )
        step = next(step for step in Plan(load_study(tmp_path / "s.yaml")).steps if isinstance(step, CorpusStep))
        return Freshness("s", Store()).materialize(step).artifact.facts["utterances"]

    return materialize


def test_shards_are_fetched_as_the_hours_grow_and_never_twice(hub, corpus, tmp_path):
    assert (corpus(5), len(hub.downloads)) == (10, 1)
    assert (corpus(15), len(hub.downloads)) == (30, 3)
    assert corpus("all") == 60 and sorted(hub.downloads) == sorted(list(FILES)[2:])
    assert sum("/tree/" in path for path in hub.requests) == 3
    hub.requests.clear()
    assert corpus(5) == 10 and xfer("plan", tmp_path / "s.yaml")["outdated"] and not hub.requests


def test_a_published_test_set_is_fetched_whole(hub, corpus):
    assert corpus(5, "{by: corpus}") == 20 and "data/ASR/lug-test-0.parquet" in hub.downloads


def test_a_gated_set_needs_the_users_token(hub, corpus, monkeypatch):
    hub.is_gated = True
    with pytest.raises(XferError, match="org/speech is gated"):
        corpus(5)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert corpus(5) == 10


def test_an_interrupted_download_is_an_error_and_the_next_run_goes_on(hub, corpus, tmp_path):
    hub.breaks_after = 2
    with pytest.raises(XferError, match="Run again"):
        corpus("all")
    planned = xfer("plan", tmp_path / "s.yaml")["partitions"]
    assert {"asset": "corpus", "partition": "lug", "reason": "is not on this machine yet"} in planned
    hub.breaks_after = 99
    assert (corpus("all"), len(hub.downloads)) == (60, 6)


def test_a_wrong_address_says_what_there_is(hub):
    assert "lug_asr, ach_asr" in xfer_error("inspect", "hf://datasets/org/speech")
    assert "Did you mean 'lug_asr'" in xfer_error("inspect", "hf://datasets/org/speech/lug_ars")
    assert "no data set org/none" in xfer_error("inspect", "hf://datasets/org/none")
    assert xfer("inspect", "hf://datasets/org/speech/data/ASR/ach-*")["utterances"] == 10
