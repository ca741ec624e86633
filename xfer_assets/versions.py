"""The versions of what can change a result."""

import platform
from functools import cache
from importlib.metadata import version

PACKAGES = ("xfer", "torch", "transformers", "peft", "bitsandbytes", "jiwer", "scipy", "dagster", "dbt-core")


@cache
def installed_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
