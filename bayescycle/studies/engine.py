"""Repeating a simulated experiment over a grid of designs."""

import itertools
import warnings
from collections import Counter
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from numbers import Integral
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from tqdm import tqdm

from bayescycle.errors import InputError
from bayescycle.studies.checkpoint import Checkpoint
from bayescycle.studies.metrics import TAKEN_NAMES
from bayescycle.studies.repeat import Outcome, Row, Trial, run_repeat
from bayescycle.studies.study import Study

type Grid = Mapping[str, Any]
type Task = tuple[int, int]

MOST_RUNS = 10_000_000
# If this many repeats of every design yield nothing but failures, the trial itself is at fault.
_FAILURES_BEFORE_STOPPING = 5


class StudyWarning(UserWarning):
    """Some of a study's repeats failed, or gave warnings."""


def run_study(
    trial: Trial,
    grid: Grid | None = None,
    *,
    repeats: int = 100,
    seed: int = 0,
    workers: int = -1,
    checkpoint: str | Path | None = None,
    compiles: bool = False,
) -> Study:
    """Run `trial(rng, **design)` repeatedly for every combination of the grid's values.

    Parameters
    ----------
    trial : callable
        Simulates one experiment, analyses it, and yields rows as dictionaries. Each has a `method`
        and a `target`. An estimate adds `truth`, `estimate`, `lower` and `upper`, and on a circle
        its length, `modulo`. A test adds `p_value`, and `null`: whether its null hypothesis is
        true. `converged` is counted, and any other number is averaged. A repeat that raises an
        exception is counted as failed.
    grid : mapping, optional
        The values of each factor of the design: a list of numbers or text, or a mapping from the
        names that the tables show to values of any kind.
    repeats : int
        Experiments for each design.
    seed : int
        Repeat r draws from a stream fixed by `seed` and r alone. So results do not depend on the
        workers, and designs are compared on common random numbers.
    workers : int
        Processes, as joblib counts them; −1 is every core. Inside
        `joblib.parallel_config(backend="dask")` the repeats run on that Dask cluster.
    checkpoint : path, optional
        A folder that keeps finished repeats. Running again resumes, or extends, the study.
    compiles : bool
        Whether the trial samples a posterior. One repeat then runs ahead and compiles the model,
        and the other workers load it from PyTensor's cache.
    """
    for name, value, least in (("repeats", repeats, 1), ("seed", seed, 0)):
        if not isinstance(value, Integral) or value < least:
            raise InputError(f"Got {name}={value!r}; give a whole number from {least} up.")
    if not isinstance(workers, Integral) or workers == 0:
        raise InputError(f"Got workers={workers!r}; give a number of processes, or -1 for all.")
    if not callable(trial):
        raise InputError(f"Got trial={trial!r:.200}; give a function of rng and the factors.")
    factors = read_grid(grid)
    if (runs := repeats * np.prod([len(f) for f in factors.values()], dtype=float)) > MOST_RUNS:
        raise InputError(f"Got {runs:,.0f} runs in all; the limit is {MOST_RUNS:,}. Ask for fewer.")
    labels = [dict(zip(factors, c, strict=True)) for c in itertools.product(*factors.values())]
    designs = [{name: factors[name][label] for name, label in cell.items()} for cell in labels]
    kept = None if checkpoint is None else Checkpoint(checkpoint, trial, int(seed), designs)

    outcomes = _run_all(trial, designs, repeats, seed, workers, kept, compiles)
    records = [
        _record(labels[design], repeat, row)
        for (design, repeat), outcome in outcomes.items()
        for row in outcome.rows
    ]
    if not records:
        raise InputError("The trial yielded no rows. Yield one for each estimate or test.")
    _warn(list(outcomes.values()))
    return Study(pd.DataFrame(records), tuple(factors))


def read_grid(grid: Grid | None) -> dict[str, dict[Any, Any]]:
    """Return each factor's values, by the labels that the tables show."""
    if not isinstance(grid, Mapping | None):
        raise InputError(f"Got grid={grid!r:.200}; give a mapping, such as {{'sigma': [0, 0.1]}}.")
    factors = {}
    for name, values in (grid or {}).items():
        if name in TAKEN_NAMES or not isinstance(name, str):
            raise InputError(f"A factor cannot be named {name!r}, as the tables need that name.")
        several = isinstance(values, Iterable) and not isinstance(values, str)
        labels = [
            v.item() if isinstance(v, np.generic) else v for v in (values if several else [values])
        ]
        if not all(isinstance(label, str | int | float | None) for label in labels):
            raise InputError(
                f"The values of {name} are not numbers or text. Name them, as in "
                f"{{{name!r}: {{'short': ..., 'long': ...}}}}."
            )
        if not labels or len(set(labels)) < len(labels):
            raise InputError(f"Got {name}={labels}; give one or more values, each once.")
        given = values.values() if isinstance(values, Mapping) else labels
        factors[name] = dict(zip(labels, given, strict=True))
    return factors


def _run_all(
    trial: Trial,
    designs: Sequence[Row],
    repeats: int,
    seed: int,
    workers: int,
    checkpoint: Checkpoint | None,
    compiles: bool,
) -> dict[Task, Outcome]:
    """Return every repeat of every design, running those that the checkpoint lacks."""
    tasks = [(design, repeat) for repeat in range(repeats) for design in range(len(designs))]
    done = {task: outcome for task in tasks if checkpoint and (outcome := checkpoint.read(*task))}
    pending = [task for task in tasks if task not in done]
    first_tasks = tasks[: _FAILURES_BEFORE_STOPPING * len(designs)]
    # The first batch is one run, and the second is one run of each other design. They leave
    # compiled models on disk, so that the workers do not all compile the same ones.
    starts = [0, 1, len(designs)] if compiles else [0]
    batches = [pending[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
    with closing(_run_batches(trial, seed, designs, batches, workers)) as results:
        for task, outcome in tqdm(results, "repeats", len(pending), False, disable=None, delay=1):
            done[task] = outcome
            if checkpoint:
                checkpoint.write(task[0], task[1], outcome)
            if all(first in done and done[first].wholly_failed for first in first_tasks):
                raise InputError(
                    f"The study stopped, as each of its first {len(first_tasks)} runs failed. "
                    f"{done[0, 0].rows[0]['failure']}"
                )
    return {task: done[task] for task in sorted(tasks)}


def _run_batches(
    trial: Trial, seed: int, designs: Sequence[Row], batches: Sequence[Sequence[Task]], workers: int
) -> Generator[tuple[Task, Outcome]]:
    """Yield repeats as they finish. A batch starts when the one before it has ended."""
    for batch in filter(None, batches):
        jobs = (joblib.delayed(_run)(trial, seed, designs[task[0]], task) for task in batch)
        running = joblib.Parallel(workers, return_as="generator_unordered")(jobs)
        try:
            # Not `yield from`, which would close it before the warning is silenced.
            for result in running:  # noqa: UP028
                yield result
        finally:
            with warnings.catch_warnings(action="ignore"):
                # Closing cancels the jobs that are still running, and joblib would warn of that.
                running.close()


def _run(trial: Trial, seed: int, design: Row, task: Task) -> tuple[Task, Outcome]:
    return task, run_repeat(trial, seed, design, task[1])


def _record(design: Row, repeat: int, row: Row) -> Row:
    place = {**design, "repeat": repeat}
    if clashes := [name for name in place if row.get(name, place[name]) != place[name]]:
        raise InputError(f"A row's {clashes[0]!r} has the name of a factor. Rename one of them.")
    return {**place, **row}


def _warn(outcomes: Sequence[Outcome]) -> None:
    failed = [outcome for outcome in outcomes if outcome.failed]
    warned = [outcome for outcome in outcomes if outcome.warnings]
    failures = [row["failure"] for outcome in failed for row in outcome.rows if "failure" in row]
    for some, what, messages in (
        (failed, "had a failure; see the study's `failures`", failures),
        (warned, "gave a warning", [text for outcome in warned for text in outcome.warnings]),
    ):
        if some:
            [(commonest, _)] = Counter(messages).most_common(1)
            text = f"{len(some):,} of {len(outcomes):,} runs {what}. Most often, {commonest}"
            warnings.warn(text, StudyWarning, skip_file_prefixes=(str(Path(__file__).parent),))
