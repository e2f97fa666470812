"""Both posteriors, against the same models in plain PyMC and against the previous release.

BAYESCYCLE_PREVIOUS is the path of a checkout of that release, which is otherwise shown as absent.
Every side reads the same files, in a fresh process, and is timed once.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from bayescycle.studies.cultures import simulate_culture
from bayescycle.studies.vein_grafts import simulate_vein_grafts
from tests.benchmarks.harness import Row, previous_process, python_process, write_experiment

_SCRIPT = Path(__file__).resolve().with_name("posterior_runs.py")
_RELEASE = "the previous release"


def _ours(*arguments, env=None):
    return python_process(*arguments, env={"PYTHONPATH": str(_SCRIPT.parents[2])} | (env or {}))


def _run(python, *arguments, **env):
    """Return what `posterior_runs.py` prints, or None if there is no such release."""
    found = python(_SCRIPT, *arguments, env=env)
    return found and json.loads(found[0].splitlines()[-1])


def _from_empty_cache(python, *arguments):
    with tempfile.TemporaryDirectory() as cache:
        return _run(python, *arguments, PYTENSOR_FLAGS=f"base_compiledir={cache}")


def _sampling_row(job, compared, ours, peer, theirs, target, differences):
    def cost(run):
        return 1000 * run["seconds"] / run["ess"]

    job = f"{job}: 1,000 effective draws of the slowest parameter"
    if theirs is None:
        return Row(job, cost(ours), peer, None, target)
    gap = np.max(np.abs(np.subtract(ours["means"], theirs["means"])) / ours["sd"])
    answers = f"The means of {compared} differ by at most {gap:.2f} SD. {differences}"
    return Row(job, cost(ours), peer, cost(theirs), target, answers)


def _rows(kind, data, job, compared, changes):
    with tempfile.TemporaryDirectory() as folder:
        files = write_experiment(data, folder)
        ours = _from_empty_cache(_ours, "package", kind, *files)
        plain = _run(_ours, "textbook", kind, *files)
        before = _from_empty_cache(previous_process, "package", kind, *files)
    extras = "Our time includes the verdict, the checks and the pointwise likelihood."
    yield _sampling_row(job, compared, ours, "plain PyMC under nutpie", plain, "10x", extras)
    yield _sampling_row(job, compared, ours, _RELEASE, before, "1x", changes)
    yield Row(
        f"{job}: the first `sample`, with PyTensor's cache empty",
        ours["compiling"],
        _RELEASE,
        before["compiling"] if before else None,
        "2x",
        "Ten draws, after a `fit`.",
    )


def bench_culture_posterior():
    data = simulate_culture(correlation=0.4, shared=0.25, seed=41).data
    changes = "The release puts its prior on the waves amid the samples, and runs no checks."
    yield from _rows("culture", data, "Culture, 18 x 47", "the period", changes)


def bench_mixture_posterior():
    data = simulate_vein_grafts(2000, baseline=0, seed=25).data
    job, changes = "Published mixture, 2,000 x 14", "The release runs no checks."
    yield from _rows("paper mixture", data, job, "the proportions", changes)


def _cluster(python, table, sheet):
    """Fill the caches, then time the command. Return its seconds, its memory and its clusters."""
    if not _run(python, "package", "mixture", table, sheet):
        return None
    with tempfile.TemporaryDirectory() as out:
        command = ["cluster", table, "--samples", sheet, "--bayes", "--out", out]
        _, seconds, peak = python("-m", "bayescycle", *command)
        return seconds, peak, pd.read_csv(Path(out, "genes.csv"))["cluster"]


def bench_cluster_bayes():
    from sklearn.metrics import adjusted_rand_score

    with tempfile.TemporaryDirectory() as folder:
        files = write_experiment(simulate_vein_grafts(14_958).data, folder)
        seconds, peak, ours = _cluster(_ours, *files)
        before, answers = None, ""
        if previous := _cluster(previous_process, *files):
            before, _, theirs = previous
            answers = (
                f"The clusters' adjusted Rand index is {adjusted_rand_score(ours, theirs):.3f}. "
                "The release has no sample effects in its model, and no tests of single genes."
            )
    yield Row("`cluster --bayes`, 14,958 x 14", seconds, _RELEASE, before, "2x", answers, peak)
