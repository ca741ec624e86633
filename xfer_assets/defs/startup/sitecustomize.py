"""Python runs this in each process of `xfer ui`. It shortens two waits for which Dagster has no setting."""

import sys

# A backfill goes one level deeper at each tick of the daemon, which is every 30 s.
if "dagster._daemon" in sys.orig_argv:
    from dagster._daemon import controller

    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = 3

# The code server starts a new interpreter for each run, which then spends some ten seconds on imports.
if sys.orig_argv[2:5] == ["dagster", "api", "grpc"] and sys.platform == "linux":
    import multiprocessing
    from types import SimpleNamespace

    from dagster._grpc import server

    from xfer_assets.defs.instance import PRELOADED

    multiprocessing.set_forkserver_preload(list(PRELOADED))
    forking = {"get_context": lambda _: multiprocessing.get_context("forkserver")}
    vars(server)["multiprocessing"] = SimpleNamespace(**vars(multiprocessing) | forking)
