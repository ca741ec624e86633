"""Progress, on standard error so that standard output holds only the answer."""

import sys

from tqdm import tqdm


class _LoggedBar(tqdm):
    """For a log file, which cannot redraw: a whole line now and then."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None and self.n:
            print(self, file=sys.stderr, flush=True)


def progress_bar(description: str, total: int, unit: str) -> tqdm:
    """A bar with the time remaining, from the mean rate so far."""
    bar, interval = (tqdm, 0.2) if sys.stderr.isatty() else (_LoggedBar, 20)
    return bar(
        desc=description,
        total=total,
        unit=unit,
        leave=False,
        disable=not total,
        smoothing=0,
        miniters=1,
        mininterval=interval,
    )


def report_progress(line: str) -> None:
    """Print a line above the bars."""
    if sys.stderr.isatty():
        tqdm.write(line, file=sys.stderr)
    else:
        print(line, file=sys.stderr, flush=True)
