"""Progress messages for steps that take a long time."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Seconds before the first message and between later ones, on a terminal and in a log.
_TERMINAL, _LOG = (0.5, 0.5), (2.0, 30.0)


def say(text: str, end: str = "\n") -> None:
    """Write to standard error. A log on a full disk is no reason to stop an analysis."""
    with suppress(OSError):
        print(text, end=end, file=sys.stderr, flush=True)


@contextmanager
def step(doing: str, own_display: bool = False) -> Iterator[None]:
    """Show what is being done, and for how long, on standard error while the block runs.

    Work with its `own_display` on a terminal is only announced there.
    """
    live, start, done = sys.stderr.isatty(), time.monotonic(), threading.Event()
    if live and own_display:
        say(f"{doing}...")
        done.set()

    def report() -> None:
        wait, interval = _TERMINAL if live else _LOG
        line = ""
        while not done.wait(wait):
            line, wait = f"{doing}... {time.monotonic() - start:.0f} s", interval
            say(line, end="\r" if live else "\n")
        if live and line:
            say(" " * len(line), end="\r")

    reporter = threading.Thread(target=report, daemon=True)
    reporter.start()
    try:
        yield
    finally:
        done.set()
        reporter.join()
