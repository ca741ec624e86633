"""Real servers for tests, each on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

XFER = Path(sys.executable).with_name("xfer")


def program(name):
    places = [Path(sys.prefix, "servers", "bin"), *Path("/usr/lib/postgresql").glob("*/bin"), os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(map(str, places))) or pytest.skip(
        f"no {name}; scripts/test installs it"
    )


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)
    return found


def kill_family(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)
    process.wait()


@contextmanager
def running(*command, **options):
    process = psutil.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        kill_family(process)


def graphql(port, query, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, {"Content-Type": "application/json"})
    try:
        with urllib.request.urlopen(request, timeout=120) as response:
            return json.load(response)["data"]
    except OSError:
        return {}


@contextmanager
def ui(*studies, **options):
    with running(XFER, "ui", *studies, "--port", port := free_port(), **options) as server:
        wait_for(lambda: server.poll() is not None or graphql(port, "{ assetNodes { id } }").get("assetNodes"))
        assert server.poll() is None
        yield port, server


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def postgres_and_redis():
    """Their addresses, as the environment gives them to xfer."""
    initdb, redis, ports = Path(program("initdb")), program("redis-server"), (free_port(), free_port())
    # PostgreSQL refuses to run as root.
    as_user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if as_user:
            shutil.chown(folder, **as_user)
        options = as_user | {"cwd": folder, "stdout": subprocess.DEVNULL}
        subprocess.run(
            [initdb, "-D", "data", "-U", "xfer", "-A", "trust", "-E", "UTF8", "--no-sync"], check=True, **options
        )
        with (
            running(
                initdb.with_name("postgres"), "-D", "data", "-F", "-h", "127.0.0.1", "-p", ports[0], "-k", "", **options
            ),
            running(redis, "--bind", "127.0.0.1", "--port", ports[1], "--save", "", **options),
        ):
            wait_for(lambda: all(map(answers, ports)), 60)
            yield {
                "XFER_POSTGRES_URL": f"postgresql://xfer@127.0.0.1:{ports[0]}/postgres",
                "XFER_REDIS_URL": f"redis://127.0.0.1:{ports[1]}/0",
            }
