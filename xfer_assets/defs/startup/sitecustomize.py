"""Python runs this in each process of `xfer ui`.

A backfill goes one level deeper at each tick of Dagster's daemon, and no setting shortens the 30 s between them.
"""

import sys

if "dagster._daemon" in sys.orig_argv:
    from dagster._daemon import controller

    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 3
