"""Sensors and the schedule. One notices new data and asks for its corpus; another follows that through the graph."""

import json
from collections.abc import Iterator
from typing import Any

import dagster as dg

from xfer_assets.defs.keys import asset_key, identifier, keys_of
from xfer_assets.defs.liveness import fail_dead_runs
from xfer_assets.defs.tags import label_in, run_tags
from xfer_assets.steps.step import Step
from xfer_assets.store import Store
from xfer_assets.study.plan import Plan
from xfer_assets.study.updates import has_new_data, local_corpora, next_steps, settled_stamp

NEW_DATA_TAG, UPDATE_TAG = "xfer/new-data", "xfer/update"
FOLLOW_SECONDS = 3
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]


def _tags(plan: Plan, step: Step, is_new_data: bool) -> dict[str, str]:
    names = [UPDATE_TAG, NEW_DATA_TAG] if is_new_data else [UPDATE_TAG]
    return run_tags(plan, step) | dict.fromkeys(names, plan.study.name)


def _corpus_requests(plan: Plan, store: Store, seen: dict[str, str]) -> Iterator[dg.RunRequest]:
    """`seen` has the stamps that were dealt with before, and is brought up to date."""
    for corpus in local_corpora(plan):
        stamp = settled_stamp(corpus, plan.study.new_data.quiet_seconds)
        if stamp and stamp != seen.get(corpus.language):
            seen[corpus.language] = stamp
            if has_new_data(corpus, plan, store):
                yield dg.RunRequest(partition_key=corpus.partition, tags=_tags(plan, corpus, is_new_data=True))


def _follower(plan: Plan, store: Store) -> dg.SensorDefinition:
    @dg.sensor(
        name=identifier(plan, "follow_new_data"),
        asset_selection=list({key for step in plan.steps_to_run for key in keys_of(plan, step)}),
        minimum_interval_seconds=FOLLOW_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Materializes what a corpus's new data has outdated, each partition once its parents are done.",
    )
    def follow(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        state = json.loads(context.cursor or '{"after": 0, "languages": [], "tried": []}')
        triggers = context.instance.get_run_records(dg.RunsFilter(tags={NEW_DATA_TAG: plan.study.name}), limit=200)
        if new := [record for record in triggers if record.storage_id > state["after"]]:
            languages = {*state["languages"], *(record.dagster_run.tags["dagster/partition"] for record in new)}
            state = {"after": max(record.storage_id for record in new), "languages": sorted(languages), "tried": []}
        if not state["languages"]:
            return dg.SensorResult(skip_reason="No new data.")
        runs = context.instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED, tags={UPDATE_TAG: plan.study.name}))
        running = {label_in(plan, run.tags) or "" for run in runs}
        ready = next_steps(plan, store, state["languages"], running, set(state["tried"]))
        state |= {"tried": [*state["tried"], *ready]} if ready or running else {"languages": [], "tried": []}
        requests = [
            dg.RunRequest(
                f"{state['after']}:{key}",
                asset_selection=keys_of(plan, step),
                partition_key=step.partition,
                tags=_tags(plan, step, is_new_data=False),
            )
            for key, step in ready.items()
        ]
        return dg.SensorResult(run_requests=requests, cursor=json.dumps(state))

    return follow


def automation(plan: Plan, store: Store) -> dg.Definitions:
    settings = plan.study.new_data
    if settings.action == "ignore" or not local_corpora(plan):
        return dg.Definitions()
    job = dg.define_asset_job(identifier(plan, "read_corpus"), [asset_key(plan, "corpus")])

    @dg.sensor(
        name=identifier(plan, "notice_new_data"),
        job=job,
        minimum_interval_seconds=int(min(max(settings.quiet_seconds / 2, 1), 300)),
        default_status=dg.DefaultSensorStatus.RUNNING if settings.watch else dg.DefaultSensorStatus.STOPPED,
        description="Reads a corpus again once its files have changed and come to rest.",
    )
    def notice(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        seen = json.loads(context.cursor or "{}")
        return dg.SensorResult(run_requests=list(_corpus_requests(plan, store, seen)), cursor=json.dumps(seen))

    def on_timer() -> Any:
        return list(_corpus_requests(plan, store, {})) or dg.SkipReason("No new data.")

    schedules = [
        dg.schedule(
            cron,
            name=identifier(plan, "look_for_new_data"),
            job=job,
            execution_timezone=settings.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )(on_timer)
        for cron in filter(None, [settings.cron])
    ]
    return dg.Definitions(sensors=[notice, _follower(plan, store)], schedules=schedules)


def dead_run_sensor(store: Store) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=FOLLOW_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
    def fail_runs_of_dead_processes(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Fails the runs whose process was killed, so that they are retried and free their place in the pool."""
        return dg.SkipReason(f"Failed {len(fail_dead_runs(context.instance, store))} runs.")

    return fail_runs_of_dead_processes
