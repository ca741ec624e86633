"""A trace, for the terminal."""

import json
from collections.abc import Sequence

from xfer_assets.store import Json

SHOWN_FILES = 2


def describe_lineage(nodes: Sequence[Json]) -> list[str]:
    labels, lines = {node["artifact"]: node["partition"] for node in nodes}, []
    for node in nodes:
        lines.append(f"{node['partition']}  [{node['artifact']}]")
        details = {"OUTDATED": node["outdated"], "from": "; ".join(labels[parent] for parent in node["parents"][:8])}
        if node["artifact"].startswith("model/") and "settings" in node:
            settings = {key: value for key, value in node["settings"].items() if not key.endswith(("data", "model"))}
            details["settings"] = json.dumps(settings)
            details["versions"] = ", ".join(map(" ".join, node["versions"].items()))
        details["revision"] = node.get("facts", {}).get("revision")
        used = node.get("utterances", [])
        if files := list(dict.fromkeys(each["audio"] for each in used if "audio" in each)):
            details["utterances"] = f"{len(used)}, from {len(files)} files such as {', '.join(files[:SHOWN_FILES])}"
        lines += [f"    {name}: {text}" for name, text in details.items() if text]
    return [*lines, "With --json, every utterance, source file, setting and version is listed."]
