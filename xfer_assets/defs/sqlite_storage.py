"""Dagster's own SQLite files, written with less waste, for a process that makes many short runs.

Dagster makes an engine for each query, which compiles it anew, and reads all its migrations twice for each run's file.
That is most of the time that a small partition takes.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from dagster._core.storage.runs.sqlite.sqlite_run_storage import SqliteRunStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
from dagster._core.storage.sqlite_storage import DagsterSqliteStorage
from sqlalchemy import Connection, Engine, NullPool, StaticPool, create_engine, event


def _engine(address: str, **options: Any) -> Engine:
    engine = create_engine(address, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS}, **options)
    # A power cut can then cost the last events, but cannot damage the file.
    event.listen(engine, "connect", lambda connection, _: connection.execute("pragma synchronous=normal"))
    return engine


class _Runs(SqliteRunStorage):
    def __init__(self, address: str) -> None:
        super().__init__(address)
        self._engine = _engine(address)

    def connect(self) -> Any:
        return self._engine.begin()

    def dispose(self) -> None:
        self._engine.dispose()


class _Events(SqliteEventLogStorage):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._index = _engine(self.conn_string_for_shard(INDEX_SHARD_NAME))
        self._engines = {INDEX_SHARD_NAME: self._index}

    @cached_property
    def _blank(self) -> Any:
        """A run's file as Dagster makes it, in memory."""
        self._initdb(engine := create_engine("sqlite://", poolclass=StaticPool))
        return engine.raw_connection()

    def _open(self, run_id: str) -> Engine:
        # Closed after each event, since the UI learns of those by watching the file.
        engine = _engine(self.conn_string_for_shard(run_id), poolclass=NullPool)
        if Path(self.path_for_shard(run_id)).exists():
            self._initdb(engine)
        else:
            with closing(sqlite3.connect(self.path_for_shard(run_id), SQLITE_BUSY_TIMEOUT_SECONDS)) as file:
                self._blank.backup(file)
                file.execute("pragma journal_mode=wal")
        return engine

    @contextmanager
    def _connect(self, shard: str) -> Iterator[Connection]:
        with self._db_lock:
            if shard not in self._engines:
                self._engines = {INDEX_SHARD_NAME: self._index, shard: self._open(shard)}
            with self._engines[shard].begin() as connection:
                yield connection

    def dispose(self) -> None:
        super().dispose()
        self._index.dispose()


class SqliteStorage(DagsterSqliteStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "SqliteStorage":
        """Dagster's own classes create whatever is missing first."""
        storage = cls.from_local(inst_data=inst_data, **config_value)
        storage._run_storage = _Runs(storage._run_storage._conn_string)
        storage._event_log_storage = _Events(storage._event_log_storage._base_dir)
        return storage
