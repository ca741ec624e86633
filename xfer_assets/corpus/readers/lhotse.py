"""Lhotse's manifests: cuts, or recordings with their supervisions."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from xfer_assets.corpus.entries import Entry, split_in
from xfer_assets.corpus.files import Folder
from xfer_assets.corpus.tables import json_lines
from xfer_assets.errors import XferError
from xfer_assets.study.reading import Reading

LAYOUT = "Lhotse manifests: cuts.jsonl.gz, or recordings.jsonl.gz and supervisions.jsonl.gz"


def _each(manifest: Path, convert: Callable[[Any], Any]) -> Iterator[Any]:
    for number, record in json_lines(manifest):
        try:
            yield convert(record)
        except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
            raise XferError(f"{manifest}, line {number}: not as Lhotse writes it ({error!r}).") from error


def _entry(supervision: Any, recording: Any, offset: float, manifest: Path, folder: Folder) -> Entry:
    labels = [str(supervision.get(key) or "") for key in ("text", "speaker", "recording_id")]
    entry = Entry(str(supervision["id"]), manifest, labels[0], labels[1], labels[2], split_in(manifest.name))
    if not recording:
        return entry._replace(reason="missing_audio")
    channels = supervision.get("channel", 0)
    channels = channels if isinstance(channels, list) else [channels]
    source = next((source for source in recording["sources"] if channels[0] in source["channels"]), None)
    if not source or source["type"] != "file" or recording.get("transforms"):
        return entry._replace(
            reason="audio_is_a_command" if source and source["type"] == "command" else "audio_is_not_a_file"
        )
    start = offset + float(supervision["start"])
    return entry._replace(
        audio=folder.audio_listed(source["source"], manifest, from_above=True),
        start=start,
        end=start + float(supervision["duration"]),
        channel=source["channels"].index(channels[0]) if len(channels) == 1 < len(source["channels"]) else -1,
    )


def _read_cuts(manifest: Path, folder: Folder) -> list[Entry]:
    def entries(cut: Any) -> list[Entry]:
        if "supervisions" not in cut:
            return [Entry(str(cut["id"]), manifest, "", reason="audio_is_not_a_file")]
        return [
            _entry(each, cut.get("recording"), float(cut["start"]), manifest, folder) for each in cut["supervisions"]
        ]

    return [entry for found in _each(manifest, entries) for entry in found]


def _read_supervisions(manifest: Path, folder: Folder) -> list[Entry]:
    partner = manifest.with_name(manifest.name.replace("supervisions", "recordings"))
    recordings = dict(_each(partner, lambda recording: (recording["id"], recording)))
    return list(_each(manifest, lambda each: _entry(each, recordings.get(each["recording_id"]), 0, manifest, folder)))


def read(folder: Folder, reading: Reading) -> list[Entry] | None:
    places = [folder.root, folder.root / "manifests"]
    manifests = (
        folder.ending_in(".jsonl", ".jsonl.gz")
        if folder.file
        else sorted(path for place in places for path in place.glob("*.jsonl*"))
    )
    for word, reader in ("supervisions", _read_supervisions), ("cuts", _read_cuts):
        if found := [path for path in manifests if word in path.name]:
            return [entry for path in found for entry in reader(path, folder)]
    return None
