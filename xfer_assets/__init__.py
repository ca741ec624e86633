"""Cross-lingual transfer studies for low-resource speech recognition."""

import os

# The recordings may be a community's property, so no library reports on their use. These are read
# when the libraries are imported, and child processes inherit them.
os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="1",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    HF_HUB_DISABLE_TELEMETRY="1",
)
