"""Tracing a stored result back through the artifacts that it was made from."""

from collections.abc import Iterable

import pandas as pd

from xfer_assets.errors import XferError, suggest
from xfer_assets.parquet import read_table
from xfer_assets.schemas import CONTROL
from xfer_assets.steps.marts import MARTS
from xfer_assets.store import Artifact, Json, Store
from xfer_assets.study.freshness import Freshness
from xfer_assets.study.plan import Plan

_UTTERANCES_IN = {"model": "utterances", "transcripts": "transcripts", "scores": "scores", "speech_sample": "clips"}
_PLACE = ["audio_id", "utterance_id", "audio", "start", "duration"]


def artifacts_of_partition(plan: Plan, store: Store, asset: str, partition: str | None) -> list[str]:
    steps = [step for step in plan.steps if step.asset == ("marts" if asset in MARTS else asset)]
    if not steps:
        assets = dict.fromkeys([*(step.asset for step in plan.steps), *MARTS])
        raise XferError(f"The study has no asset '{asset}'. {suggest(asset, assets)}")
    if not (chosen := [step for step in steps if partition in (None, step.partition)]):
        raise XferError(
            f"{asset} has no partition '{partition}'. {suggest(partition, (str(step.partition) for step in steps))}"
        )
    records = [(step, store.recorded(plan.study.name, step.asset, step.partition)) for step in chosen]
    if not any(record for _, record in records):
        raise XferError(f"{chosen[0].label} has not been materialized.")
    return [f"{step.kind}/{record['fingerprint']}" for step, record in records if record]


def artifacts_of_rows(plan: Plan, store: Store, wanted: Json, snapshot: int | None) -> list[str]:
    """The scores behind the rows of any result table that have these labels. A gain rests on its baseline too."""
    paths = store.snapshots(plan.study.name)
    if not paths or not 0 < (snapshot or 1) <= len(paths):
        raise XferError(f"The study has {len(paths)} snapshots of results. `xfer run` makes one.")
    rows = read_table(paths[(snapshot or 0) - 1]).fillna({"source": "baseline"})
    wanted = {key: value for key, value in wanted.items() if value is not None}
    source = wanted.pop("source", None)
    chosen = (
        pd.Series(True, rows.index)
        if source is None
        else rows["source"].isin([source, CONTROL + source]) | (rows["source_group"] == source)
    )
    for key, value in wanted.items():
        # Tables round the hours that `all` came to.
        chosen &= (rows[key] - value).abs() <= 0.005 * value if key.endswith("hours") else rows[key] == value
    if not chosen.any():
        raise XferError(f"No row has those labels. The sources are {', '.join(rows['source'].unique())}.")
    keys = ["experiment", "target_hours", "seed"]
    baselines = rows[rows["source"] == "baseline"].merge(rows.loc[chosen, keys])
    return list(dict.fromkeys([*rows.loc[chosen, "scores"], *baselines["scores"]]))


def _reasons(plan: Plan, store: Store) -> dict[str, tuple[str, str | None]]:
    """For each partition's artifact, its label and why it is outdated, followed back to the first cause."""
    freshness, causes, found = Freshness(plan.study.name, store, hold=False), dict[object, str | None](), {}
    for step in freshness.worth_asking(plan.steps):
        record = freshness.recorded(step)
        try:
            status = freshness.status(step)
            reason = None if status.is_stored and not record else status.reason
        except XferError as error:
            reason = str(error)
        inherited = next(filter(None, map(causes.get, step.input_steps)), None)
        causes[step] = reason and (inherited or f"{step.label} ({reason})")
        if fingerprint := record["fingerprint"] if record else freshness.fingerprints.get(step):
            why = f"{reason}, because of {inherited}" if reason and inherited else reason
            found[fingerprint] = step.label, why
    return found


def trace(plan: Plan, store: Store, names: Iterable[str]) -> list[Json]:
    """The artifacts and all their ancestors, each before its parents."""
    parents_of, reasons, nodes = store.lineage(plan.study.name), _reasons(plan, store), dict[str, Json]()
    places = pd.DataFrame()

    def visit(name: str) -> None:
        nonlocal places
        if name in nodes:
            return
        for parent in parents_of(name):
            visit(parent)
        artifact, (kind, fingerprint) = Artifact(store.artifacts / name), name.split("/")
        label, reason = reasons.get(fingerprint, (kind, "has been replaced"))
        node: Json = {"artifact": name, "partition": label, "outdated": reason, "parents": parents_of(name)}
        nodes[name] = node
        if not artifact.folder.exists():
            node["outdated"] = "has been removed from the store"
            return
        node |= {"settings": artifact.manifest["recipe"], "facts": artifact.facts, "versions": artifact.versions}
        if kind == "corpus":
            corpus = read_table(artifact.folder / "utterances.parquet").filter(_PLACE)
            places = pd.concat([places, corpus]).drop_duplicates("audio_id", keep="last")
        if kind in _UTTERANCES_IN:
            node["utterances"] = _utterances(artifact, _UTTERANCES_IN[kind], places)

    for name in names:
        visit(name)
    return list(reversed(nodes.values()))


def _utterances(artifact: Artifact, table: str, places: pd.DataFrame) -> list[Json]:
    used = read_table(artifact.folder / f"{table}.parquet").filter(["utterance_id", "audio_id", "speaker", "split"])
    if len(places) and "audio_id" in used:
        used = used.merge(places.drop(columns=used.columns.intersection(["utterance_id"])), on="audio_id", how="left")
    return [{str(key): cell for key, cell in row.items() if not pd.isna(cell)} for row in used.to_dict("records")]
