"""Content hashes: the raw material of fingerprints."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

DIGEST_LENGTH = 32


def digest(value: object) -> str:
    """Hash of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def file_digests(paths: Iterable[Path], cache: Path | None = None) -> dict[Path, str]:
    """Hash the files that can be read. With a cache, an untouched file costs one `stat`."""
    digests, learned = {}, []
    if cache:
        cache.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(cache or ":memory:", timeout=60)) as db, db:
        db.execute("create table if not exists files (path text primary key, stamp text, digest text)")
        for path in paths:
            try:
                if not path.is_file():
                    continue
                status = path.stat()
                # The change time catches an edit that keeps the size and restores the modification time.
                stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                known = db.execute(
                    "select digest from files where path = ? and stamp = ?", (str(path), stamp)
                ).fetchone()
                digests[path] = known[0] if known else file_digest(path)
            except OSError:
                continue
            if not known:
                learned.append((str(path), stamp, digests[path]))
        db.executemany("insert or replace into files values (?, ?, ?)", learned)
    return digests
