import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil
import pytest

XFER = Path(sys.executable).with_name("xfer")
ASSETS = "{ assetNodes { assetKey { path } partitionStats { numMaterialized } assetMaterializations { runId } } }"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    environment = os.environ | {"XFER_HOME": str(folder / ".xfer")}
    return environment, json.loads(subprocess.check_output([XFER, "demo", "--json"], cwd=folder, env=environment))


def test_tuned_models_clearly_beat_zero_shot(demo):
    _, outcome = demo
    tuned = [row["wer"] for row in outcome["results"] if row["target_hours"]]
    zero_shot = [row["wer"] for row in outcome["results"] if not row["target_hours"]]
    assert (outcome["trained"], len(tuned), len(zero_shot)) == (5, 3, 3)
    assert max(tuned) < min(zero_shot) - 30


def test_the_related_source_ranks_first(demo):
    assert demo[1]["ranking"] == ["swh", "deu"]


def served_assets(port):
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/graphql", json.dumps({"query": ASSETS}).encode(), {"Content-Type": "application/json"}
    )
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return {"/".join(node["assetKey"]["path"]): node for node in json.load(response)["data"]["assetNodes"]}
    except OSError:
        return {}


def test_the_ui_shows_the_run_on_loopback_only(demo, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = psutil.Popen([XFER, "ui", "--port", str(port)], cwd=tmp_path, env=demo[0])
    try:
        deadline = time.monotonic() + 180
        while not (assets := served_assets(port)):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(1)
        connections = [each for child in server.children(recursive=True) for each in child.net_connections()]
    finally:
        server.terminate()
        server.wait(60)
    assert assets["demo/target_model"]["partitionStats"] == {"numMaterialized": 3}
    assert len(assets) == 24 and all(node["assetMaterializations"] for node in assets.values())
    assert {each.laddr.ip for each in connections if each.status == "LISTEN"} == {"127.0.0.1"}
