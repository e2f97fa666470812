"""The ready-made study of the screen for cycling genes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.errors import InputError
from bayescycle.inference.circular import peak_time
from bayescycle.periods.analysis import find_cycling
from bayescycle.periods.model import RandomPeriods
from bayescycle.studies.cultures import HELA_TIMES, random_genes, simulate_culture
from bayescycle.studies.engine import Grid
from bayescycle.studies.methods import Method, Methods, estimate_rows, named_methods, run_experiment
from bayescycle.studies.of_cultures import (
    CONTROL,
    Cultures,
    culture_rows,
    culture_settings,
    with_times,
)
from bayescycle.studies.repeat import Row
from bayescycle.studies.study import Study

_GENOME = ("cycling", "amplitude", "noise", "correlation", "shocked")


def screen_study(
    grid: Grid | None = None,
    methods: Methods = ("default", "paper"),
    *,
    fdr: float = 0.05,
    level: float = 0.95,
    **options: Any,
) -> Study:
    """Simulate a genome again and again, and score each method's `find_cycling`, without markers.

    The target `calls` has the metrics `called` (their number), `fdr`, `found` (the share of the
    cycling genes) and `cycle_found`. The estimates are `period`, `sigma` and `peak_time`, in the
    repeats that find a cycle.

    Parameters
    ----------
    grid, level
        As for `culture_study`.
    methods : sequence of str, or mapping
        Among "default" and "paper"; or names mapped to models, or to `Method`s whose `testing`
        holds options of `find_cycling`.
    fdr : float
        What the calls aim at.
    **options
        As for `culture_study` with one culture, but `genes` is their number, 10,000 by default;
        and `cycling`, `amplitude`, `noise`, `correlation` and `shocked` go to `random_genes`.
    """
    named = named_methods(methods, RandomPeriods(), RandomPeriods.paper())
    if any(method.posterior for method in named.values()):
        raise InputError("The screen starts from a fit. For posteriors, use culture_study.")
    known = dict.fromkeys([*culture_settings(), *_GENOME])
    return run_experiment(_simulate, partial(_score, fdr), named, grid, level, options, known)


def _simulate(rng: np.random.Generator, genes: int = 10_000, **settings: Any) -> Cultures:
    settings = with_times(settings)
    genome = {name: settings.pop(name) for name in _GENOME if name in settings}
    for name in {"amplitude", "correlation"} & genome.keys():
        genome[name] = tuple(np.broadcast_to(genome[name], 2))
    duration = np.ptp(settings.get("times", HELA_TIMES))
    table = random_genes(genes, duration=duration, seed=rng, **genome)
    culture = simulate_culture(table, environment=CONTROL, seed=rng, **settings)
    return Cultures(culture.data, {CONTROL: culture.truth})


def _score(fdr: float, made: Cultures, method: Method, level: float, seed: int) -> Iterator[Row]:
    options = {"fdr": fdr, "level": level, "seed": seed, **method.testing}
    analysis = find_cycling(made.data, model=method.model, **options)
    cycles = analysis.cycles[CONTROL]
    yield from screen_rows(analysis.genes, made.truth[CONTROL], cycles, method)
    if cycles and made.truth[CONTROL]["amplitude"].any():
        yield from culture_rows(analysis.culture, made, method)


def screen_rows(
    genes: pd.DataFrame, truth: pd.DataFrame, cycles: bool, method: Method
) -> Iterator[Row]:
    """Score the screen's calls, and the peak times of the genes that truly cycle."""
    called, truly = genes["cycling"].to_numpy(bool), truth["amplitude"].to_numpy() > 0
    yield {"target": "calls", **call_rates(called, truly), "cycle_found": cycles}
    if cycles:
        limits = ["peak_time", "peak_time_lower", "peak_time_upper"]
        peaks = genes.reindex(columns=limits).set_axis(["estimate", "lower", "upper"], axis=1)
        yield from estimate_rows(
            peaks[truly],
            method,
            target="peak_time",
            truth=peak_time(*truth.loc[truly, ["phase", "period"]].to_numpy().T),
            # A peak recurs in every cycle, so its error is taken modulo the estimated period.
            modulo=genes["period"].to_numpy()[truly],
        )


def call_rates(called: np.ndarray, truly: np.ndarray) -> dict[str, float]:
    """Return the number of calls, the share of them that are false, and the share found."""
    return {
        "called": called.sum(),
        "fdr": (called & ~truly).sum() / max(called.sum(), 1),
        "found": called[truly].mean() if truly.any() else np.nan,
    }
