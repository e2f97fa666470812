"""What every benchmark module shares: a row of results, and ways to time things."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from bayescycle.report.files import write_csv


@dataclass(frozen=True)
class Row:
    """One measurement. `ratio` is the peer's seconds over ours, for the same amount of work."""

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None  # None with a named peer: the peer is absent
    target: str = ""
    answers: str = ""  # how the answers compare
    peak_mb: float | None = None

    @property
    def ratio(self):
        return None if self.peer_seconds is None else self.peer_seconds / self.seconds


def timed(work, repeats=1):
    """Return the last result of `work()` and its shortest time."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


# A child inherits its parent's peak memory, so a small go-between starts it and measures it.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print("\\n", time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*arguments, env=None, cwd=None):
    """Run a program; return its output, its seconds and its peak memory in MB."""
    command = [sys.executable, "-c", _MEASURE, *map(str, arguments)]
    # Users' installs keep their bytecode.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | (env or {})
    printed = subprocess.check_output(command, text=True, env=env, cwd=cwd)
    output, _, measures = printed.rstrip().rpartition("\n")
    seconds, kilobytes = map(float, measures.split())
    return output, seconds, kilobytes / 1024


def python_process(*arguments, env=None):
    """Run a fresh interpreter, as `process` does."""
    return process(sys.executable, *arguments, env=env)


def previous_process(*arguments, env=None):
    """Run one in the checkout of the last release that BAYESCYCLE_PREVIOUS names, if it does."""
    if not (checkout := os.environ.get("BAYESCYCLE_PREVIOUS")):
        return None
    env = {"PYTHONPATH": checkout} | (env or {})
    return process(sys.executable, *arguments, env=env, cwd=checkout)


def rscript(package, variable="RSCRIPT"):
    """Return the Rscript that `variable` names, or the usual one, if it can load a package."""
    program = shutil.which(os.environ.get(variable, "Rscript"))
    probe = [program, "-e", f"library({package})"]
    return (
        program if program and not subprocess.run(probe, capture_output=True).returncode else None
    )


def write_experiment(data, folder):
    """Write the table and its sample sheet, and return their paths."""
    table, sheet = Path(folder, "data.csv"), Path(folder, "samples.csv")
    write_csv(data.to_frame().round(3).reset_index(), table)
    write_csv(data.design, sheet)
    return table, sheet


def public_data(name):
    """Return a path under BAYESCYCLE_DATA, or None without it."""
    folder = os.environ.get("BAYESCYCLE_DATA")
    return Path(folder, name) if folder else None
