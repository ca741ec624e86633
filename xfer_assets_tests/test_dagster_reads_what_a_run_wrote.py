"""`xfer run` writes Dagster's files in a faster way of its own, and the UI reads and writes them in Dagster's."""

import sqlite3
from contextlib import closing

import dagster as dg

from xfer_assets.defs.instance import open_instance
from xfer_assets.store import Store


@dg.asset(partitions_def=dg.StaticPartitionsDefinition(["a", "b", "c"]))
def letters():
    return dg.MaterializeResult()


def test_each_sees_the_others_runs_at_once_and_their_files_are_alike(home):
    with open_instance(Store()) as ours, dg.DagsterInstance.from_config(str(home / "dagster")) as theirs:
        assert type(ours.event_log_storage) is not type(theirs.event_log_storage)
        runs = [
            dg.materialize([letters], partition_key=key, instance=instance).run_id
            for key, instance in zip("abc", (ours, theirs, ours), strict=True)
        ]

        def story(instance, run):
            with closing(sqlite3.connect(instance.event_log_storage.path_for_shard(run))) as file:
                queries = "pragma journal_mode", "select sql from sqlite_master", "select * from alembic_version"
                layout = [set(file.execute(query)) for query in queries]
            return (
                layout,
                instance.get_run_by_id(run).status,
                [each.dagster_event_type for each in instance.all_logs(run)],
            )

        expected = story(theirs, runs[1])
        assert dg.DagsterEventType.ASSET_MATERIALIZATION in expected[2]
        for instance in ours, theirs:
            assert [story(instance, run) for run in runs] == [expected] * 3
            assert instance.get_materialized_partitions(letters.key) == set("abc")
