"""Cross-lingual transfer studies for low-resource speech recognition."""

import logging
import os
import sys

# The recordings may be a community's property, so no library reports on their use. These are read
# when the libraries are imported, and child processes inherit them.
os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="1",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    HF_HUB_DISABLE_TELEMETRY="1",
)

# `kernels` downloads compiled code from the hub and runs it. transformers calls it on a GPU, and whenever a model's
# configuration names a kernel; bitsandbytes does on some processors. Both do without it, and the second says so.
sys.modules["kernels"] = None  # type: ignore[assignment]
os.environ["USE_HUB_KERNELS"] = "0"
logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
