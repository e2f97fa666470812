"""How errors and power depend on an experiment's duration, spacing and replicates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.periods.model import RandomPeriods
from bayescycle.periods.rules import MAX_MARKERS
from bayescycle.plots.display import notebook_html
from bayescycle.plots.studies import plot_advice
from bayescycle.plots.style import SomeAxes
from bayescycle.studies.cultures import join_cultures, random_genes, simulate_culture
from bayescycle.studies.engine import read_grid, run_study
from bayescycle.studies.methods import Experiment, Method, named_methods
from bayescycle.studies.of_cultures import (
    CONTROL,
    TREATED,
    Cultures,
    converged,
    culture_rows,
    rows_of_tests,
    with_times,
)
from bayescycle.studies.of_screens import screen_rows
from bayescycle.studies.repeat import Row
from bayescycle.studies.settings import check_settings
from bayescycle.studies.study import Study

_DESIGN = ["duration", "spacing", "replicates"]
# Each column's target and metric, and the title of its panel.
_COLUMNS = {
    "period_error": ("period", "rmse", "Error of the period"),
    "sigma_error": ("sigma", "rmse", "Error of σ"),
    "peak_time_error": ("peak_time", "rmse", "Error of a gene's peak time"),
    "gene_power": ("calls", "found", "Power to call a gene"),
    "fading_power": ("no_attenuation", "power", "Power to detect fading"),
    "change_power": ("same_period", "power", "Power to detect the change of period"),
    "fdr": ("calls", "fdr", ""),
    "cycle_found": ("calls", "cycle_found", ""),
}
# By default the noise's correlation time is the period over this number. Hourly samples of a
# 15-hour cycle then have a serial correlation of 0.37.
_CORRELATION_TIMES_PER_CYCLE = 15


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """The result of `design_advice`.

    Attributes
    ----------
    study : Study
        Everything that was measured, with bias, coverage and the widths of intervals.
    """

    study: Study

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each design, from the fewest `samples` of a culture to the most.

        `period_error`, `sigma_error` and `peak_time_error` are root mean square errors.
        `gene_power` is the share of cycling genes that are called, with false discovery rate `fdr`.
        `fading_power` and `change_power` are those of the tests of σ = 0 and of equal periods, at
        5%. Peak times are scored only in the share `cycle_found` of the repeats, and `failed`
        counts those that could not be analysed.
        """
        return self._wide("value")

    @cached_property
    def errors(self) -> pd.DataFrame:
        """The Monte Carlo errors of `table`."""
        return self._wide("mc_error")

    def _wide(self, column: str) -> pd.DataFrame:
        summary = self.study.summary().set_index(_DESIGN)
        failed = summary.groupby(_DESIGN)["failed"].max()
        table = pd.DataFrame(index=failed.index)
        table["samples"] = [
            len(with_times({"duration": duration, "spacing": spacing})["times"]) * replicates
            for duration, spacing, replicates in table.index
        ]
        for name, (target, metric, _) in _COLUMNS.items():
            rows = summary[(summary["target"] == target) & (summary["metric"] == metric)]
            table[name] = rows[column].reindex(table.index)
        table = table.assign(failed=failed).reset_index()
        return table.sort_values("samples", kind="stable", ignore_index=True)

    def plot(self, axes: SomeAxes = None) -> np.ndarray:
        """Draw the three errors and the three powers against the number of samples: six panels."""
        titles = {name: title for name, (_, _, title) in _COLUMNS.items() if title}
        return plot_advice(self.table, self.errors, titles, axes)

    def __repr__(self) -> str:
        return self.table.to_string(index=False, float_format="{:.3g}".format, na_rep="")

    def _repr_html_(self) -> str:
        return notebook_html("What each design buys", [], self.table)


def design_advice(
    period: float,
    sigma: float,
    amplitude: float,
    noise: float,
    *,
    duration: float | Sequence[float] | None = None,
    spacing: float | Sequence[float] | None = None,
    replicates: int | Sequence[int] = (1, 2),
    period_change: float = 0.1,
    markers: int = 12,
    genes: int = 1000,
    cycling: float = 0.05,
    memory: float | None = None,
    shared: float = 0.25,
    model: RandomPeriods | None = None,
    repeats: int = 100,
    seed: int = 0,
    workers: int = -1,
    checkpoint: str | Path | None = None,
) -> Advice:
    """Simulate and analyse an experiment under every combination of the designs' values.

    Each repeat fits the markers of two cultures, and screens a genome against the first.

    Parameters
    ----------
    period, sigma : float
        What you expect of the culture.
    amplitude, noise : float
        A cycling gene's amplitude at release, and the typical SD of a gene's noise.
    duration, spacing : float or sequence of float, optional
        In the period's unit. By default 1.5, 2 and 3 periods, with 6 and 12 samples in each.
    replicates : int or sequence of int
    period_change : float
        The fraction by which the second culture's period is longer.
    markers : int
        How many genes are known to cycle.
    genes, cycling : int, float
        The size of the genome, and the share of it that cycles.
    memory : float, optional
        The time over which the noise's correlation falls to 1/e, so that closer samples are more
        alike. By default a fifteenth of the period; 0 is white noise.
    shared : float
        The share of each gene's noise variance that is common to all genes.
    model : RandomPeriods, optional
    repeats, seed, workers, checkpoint
        As for `run_study`.
    """
    check_settings(period=period, sigma=sigma, amplitude=amplitude, noise=noise, memory=memory)
    check_settings(period_change=period_change, markers=markers, genes=genes, cycling=cycling)
    if markers > MAX_MARKERS or genes * cycling < 1:
        raise InputError(
            f"Got {markers} markers and {genes * cycling:g} other cycling genes; give at most "
            f"{MAX_MARKERS} of the first, and at least one of the second."
        )
    memory = period / _CORRELATION_TIMES_PER_CYCLE if memory is None else memory
    grid = {
        "duration": period * np.array([1.5, 2, 3]) if duration is None else duration,
        "spacing": period / np.array([6, 12]) if spacing is None else spacing,
        "replicates": replicates,
    }
    for name, values in (factors := read_grid(grid)).items():
        for value in values:
            check_settings(**{name: value})
    for ends in ((min, max), (max, min)):
        with_times({name: end(factors[name]) for name, end in zip(_DESIGN, ends, strict=False)})

    genome = {"amplitude": (amplitude, amplitude), "noise": noise, "cycling": cycling}
    simulate = partial(
        _simulate, period, sigma, period_change, memory, shared, markers, genes, genome
    )
    usual = RandomPeriods()
    methods = named_methods({"fit": model or usual}, usual, usual)
    trial = Experiment(simulate, _score, methods, {}, level=0.95)
    running: dict[str, Any] = {"seed": seed, "workers": workers, "checkpoint": checkpoint}
    return Advice(run_study(trial, factors, repeats=repeats, **running))


@dataclass(frozen=True)
class _Simulated:
    markers: Cultures
    genome: TimeCourse
    truth: pd.DataFrame


def _simulate(
    period: float,
    sigma: float,
    change: float,
    memory: float,
    shared: float,
    markers: int,
    genes: int,
    genome: dict[str, Any],
    rng: np.random.Generator,
    **design: Any,
) -> _Simulated:
    correlation = np.exp(-design["spacing"] / memory) if memory else 0.0
    # Drifts and transients are scaled to three cycles, as in the HeLa data, whatever the design.
    genome = genome | {"correlation": (correlation, correlation), "duration": 3 * period}
    all_cycling: dict[str, Any] = genome | {"cycling": 1, "shocked": 0}
    known = random_genes(markers, **all_cycling, seed=rng).rename(index="marker {}".format)
    table = pd.concat([known, random_genes(genes, **genome, seed=rng)])
    common: dict[str, Any] = with_times(design) | {"sigma": sigma, "shared": shared, "seed": rng}
    first = simulate_culture(table, period=period, environment=CONTROL, **common)
    second = simulate_culture(known, period=period * (1 + change), environment=TREATED, **common)
    pair = join_cultures([first.data.take(np.arange(markers)), second.data])
    cultures = Cultures(pair, {CONTROL: first.truth.iloc[:markers], TREATED: second.truth})
    return _Simulated(cultures, first.data, first.truth)


def _score(made: _Simulated, method: Method, level: float, seed: int) -> Iterator[Row]:
    fit = method.analyse(made.markers.data, seed)
    yield {"target": "fit", "converged": converged(fit)}
    rows = [
        *culture_rows(fit.culture_at(level), made.markers, method),
        *rows_of_tests(fit, made.markers, method, seed),
    ]
    yield from (row for row in rows if row["environment"] == CONTROL)
    screen, rest = (
        fit.prepare_screen(made.genome, seed=seed),
        slice(len(made.markers.data.genes), None),
    )
    cycles = screen.cultures[CONTROL].cycles or method.model.procedure.assumes_cycle
    yield from screen_rows(screen.genes.iloc[rest], made.truth.iloc[rest], cycles, method)
