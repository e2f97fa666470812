"""The ready-made study of the tests of single genes."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.fdr import check_fdr
from bayescycle.mixture.genes.analysis import gene_tests
from bayescycle.studies.counts import SimulatedCounts, simulate_counts
from bayescycle.studies.engine import Grid
from bayescycle.studies.methods import run_experiment
from bayescycle.studies.of_screens import call_rates
from bayescycle.studies.repeat import Row
from bayescycle.studies.study import Study

type Tests = Callable[[TimeCourse], pd.DataFrame]

_TRUTHS = {"time": "responds", "environment": "differs", "interaction": "interacts"}


def gene_study(
    grid: Grid | None = None,
    methods: Mapping[str, Tests] | None = None,
    *,
    fdr: float = 0.05,
    **options: Any,
) -> Study:
    """Simulate counts again and again, and score the tests of single genes.

    The targets are the tests `time`, `environment` and `interaction`, over all environments. Their
    metrics are `called` (the number at this `fdr`), `fdr`, `found` (the share of the true ones),
    and `false_positives`: the share of the other genes with p < 0.05.

    Parameters
    ----------
    grid : mapping, optional
        As for `culture_study`.
    methods : mapping, optional
        Names, each with a function from the data to a table like that of `gene_tests`, which is
        the default. It needs the columns `gene`, `test`, `p_value` and `q_value`.
    fdr : float
    **options
        `repeats`, `seed`, `workers` and `checkpoint`, as for `run_study`, and the arguments of
        `simulate_counts` that do not vary. Or a `simulator`, as for `culture_study`, whose result
        has `data` and, for each gene, any of the flags `responds`, `differs` and `interacts`.
    """
    methods = {"default": gene_tests} if methods is None else methods
    if not (isinstance(methods, Mapping) and methods and all(map(callable, methods.values()))):
        raise InputError(
            f"Got methods={methods!r:.60}; give names with functions of the data, such as "
            "{'default': bayescycle.gene_tests}."
        )
    check_fdr(fdr)
    known = signature(simulate_counts).parameters
    return run_experiment(_simulate, partial(_score, fdr), methods, grid, 0.95, options, known)


def _simulate(rng: np.random.Generator, **settings: Any) -> SimulatedCounts:
    return simulate_counts(**settings, seed=int(rng.integers(2**32)))


def _score(fdr: float, made: Any, method: Tests, level: float, seed: int) -> Iterator[Row]:
    table = method(made.data)
    for test, flags in _TRUTHS.items():
        rows = table[table["test"] == test]
        if rows.empty or not hasattr(made, flags):
            continue
        if rows["gene"].duplicated().any():  # there are rows for pairs of environments too
            rows = rows[rows["environment"].fillna("") == ""]
        # A gene that was not tested is one that was not found.
        rows = rows.set_index("gene").reindex(made.data.genes)
        truly, p_values = np.asarray(getattr(made, flags), bool), rows["p_value"]
        yield {
            "target": test,
            **call_rates((rows["q_value"] <= fdr).to_numpy(), truly),
            "false_positives": (p_values[~truly].dropna() < 0.05).mean(),
        }
