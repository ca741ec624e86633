"""Content hashes: the raw material of fingerprints."""

import hashlib
import json
import os
import sqlite3
import stat
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

DIGEST_LENGTH = 32
# Hashing, decoding and resampling release the interpreter's lock.
READING_THREADS = min(os.cpu_count() or 1, 16)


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


class Hashed(NamedTuple):
    digest: str
    stamp: str
    """From before it was read."""


def hash_files(
    paths: Iterable[Path], cache: Path | None = None, compute: Callable[[Path], str] = file_digest, kind: str = ""
) -> dict[Path, Hashed]:
    """Those that can be read. With a cache, an untouched file costs one `stat`."""
    stamps = {}
    for path in paths:
        with suppress(OSError, ValueError):
            if stat.S_ISREG((status := path.stat()).st_mode):
                stamps[f"{kind}{path}".encode(errors="replace").decode()] = path, stamp_of(status)

    def learn(key: str) -> tuple[str, str, str] | None:
        path, stamp = stamps[key]
        with suppress(OSError):
            return key, stamp, compute(path)
        return None

    if cache:
        cache.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache or ":memory:", timeout=60)) as db, db:
        db.execute("create table if not exists files (path text primary key, stamp text, digest text)")
        query = "select path, stamp, digest from files where path in (select value from json_each(?))"
        rows = [row for row in db.execute(query, [json.dumps(list(stamps))]) if stamps[row[0]][1] == row[1]]
        if unknown := sorted(stamps.keys() - {row[0] for row in rows}):
            with ThreadPool(min(READING_THREADS, len(unknown))) as pool:
                learned = list(filter(None, pool.map(learn, unknown)))
            db.executemany("insert or replace into files values (?, ?, ?)", learned)
            rows += learned
    found = {key: Hashed(content, stamp) for key, stamp, content in rows}
    return {path: found[key] for key, (path, _) in stamps.items() if key in found}


def file_digests(paths: Iterable[Path], cache: Path | None = None) -> dict[Path, str]:
    return {path: hashed.digest for path, hashed in hash_files(paths, cache).items()}
