"""Content hashes: the raw material of fingerprints."""

import hashlib
import json
import os
import sqlite3
import stat
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

DIGEST_LENGTH = 32


def digest(value: object) -> str:
    """Hash of anything that JSON can hold, whatever the order of its keys."""
    return bytes_digest(json.dumps(value, sort_keys=True).encode())


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def stamp_of(status: os.stat_result) -> str:
    """The change time catches an edit that keeps the size and restores the modification time."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def file_digests(
    paths: Iterable[Path], cache: Path | None = None, compute: Callable[[Path], str] = file_digest, kind: str = ""
) -> dict[Path, str]:
    """Hash the files that can be read. With a cache, an untouched file costs one `stat`."""
    digests, learned = {}, []
    if cache:
        cache.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache or ":memory:", timeout=60)) as db, db:
        db.execute("create table if not exists files (path text primary key, stamp text, digest text)")
        stamps = {}
        for path in paths:
            with suppress(OSError, ValueError):
                if stat.S_ISREG((status := path.stat()).st_mode):
                    stamps[f"{kind}{path}".encode(errors="replace").decode()] = path, stamp_of(status)
        query = "select path, stamp, digest from files where path in (select value from json_each(?))"
        known = {
            key: found for key, stamp, found in db.execute(query, [json.dumps(list(stamps))]) if stamps[key][1] == stamp
        }
        for key, (path, stamp) in stamps.items():
            with suppress(OSError):
                digests[path] = known[key] if key in known else compute(path)
                learned += [] if key in known else [(key, stamp, digests[path])]
        db.executemany("insert or replace into files values (?, ?, ?)", learned)
    return digests
