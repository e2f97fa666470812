"""The ready-made study of the random-periods model's estimates and tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.circular import TURN
from bayescycle.periods.model import RandomPeriods
from bayescycle.studies.cultures import (
    HELA_PERIOD,
    HELA_SIGMA,
    hela_markers,
    simulate_culture,
    simulate_cultures,
)
from bayescycle.studies.engine import Grid
from bayescycle.studies.methods import (
    Method,
    Methods,
    estimate_rows,
    named_methods,
    run_experiment,
    truth_of,
)
from bayescycle.studies.repeat import Row
from bayescycle.studies.settings import check_settings
from bayescycle.studies.study import Study

CONTROL, TREATED = "control", "treated"
# With 199 resamples, a test at 5% or 1% is exact, and loses little power to Monte Carlo error.
_RESAMPLES = 199
_MOST_TIMES = 10_000


def culture_study(
    grid: Grid | None = None,
    methods: Methods = ("default", "paper"),
    *,
    tests: bool = True,
    level: float = 0.95,
    **options: Any,
) -> Study:
    """Simulate a culture's markers again and again, and score each method's answers.

    The estimates are `period`, `sigma`, `amplitude` and `phase`, and the tests are those of
    `PeriodsFit.all_tests`. A posterior tests only differences between cultures: it rejects when its
    central interval excludes 0.

    Parameters
    ----------
    grid : mapping, optional
        The settings that vary, as for `run_study`. A named value may hold several settings.
    methods : sequence of str, or mapping
        Among "default", "paper", "posterior" and "paper posterior"; or names mapped to models or
        to `Method`s.
    tests : bool
        Whether to run the tests, which take most of the time.
    level : float
        Of the intervals.
    **options
        `repeats`, `seed`, `workers` and `checkpoint`, as for `run_study`, and the settings that do
        not vary. These are the arguments of `simulate_culture`; `duration` and `spacing`, in place
        of `times`; and `period_change` and `sigma_change`, which add a second culture that differs
        by these fractions. The defaults are the experiment of Liu et al. (2004).

        Or give your own `simulator(rng, **settings)`. Its result has `data`, and `truth`: a table
        of each gene's `period`, `sigma`, `amplitude` and `phase`, or such tables by environment.
    """
    known = [*culture_settings(), "period_change", "sigma_change"]
    named = named_methods(methods, RandomPeriods(), RandomPeriods.paper())
    return run_experiment(_simulate, partial(_score, tests), named, grid, level, options, known)


def culture_settings() -> list[str]:
    """Return the names of the settings of one simulated culture."""
    arguments = [name for name in signature(simulate_culture).parameters if name != "environment"]
    return [*arguments, "duration", "spacing"]


def with_times(settings: Row) -> dict[str, Any]:
    """Turn a `duration` and a `spacing` into `times`, from 0."""
    rest = {name: value for name, value in settings.items() if name not in ("duration", "spacing")}
    if len(rest) == len(settings):
        return rest
    duration, spacing = settings.get("duration", 46.0), settings.get("spacing", 1.0)
    if "times" in rest:
        raise InputError("Got times as well as a duration or a spacing. Give one or the other.")
    if not 0 < spacing <= duration <= _MOST_TIMES * spacing:
        raise InputError(
            f"Got duration={duration} and spacing={spacing}; give a positive spacing that fits "
            f"from 1 to {_MOST_TIMES:,} times in the duration."
        )
    return rest | {"times": spacing * np.arange(int(duration / spacing + 1e-9) + 1)}


@dataclass(frozen=True)
class Cultures:
    """Simulated data, and each environment's table of true parameters."""

    data: TimeCourse
    truth: dict[str, pd.DataFrame]


def _simulate(
    rng: np.random.Generator,
    genes: pd.DataFrame | None = None,
    period_change: float | None = None,
    sigma_change: float | None = None,
    **settings: Any,
) -> Cultures:
    check_settings(period_change=period_change, sigma_change=sigma_change)
    genes = hela_markers() if genes is None else genes
    if not (isinstance(genes, pd.DataFrame) and {"amplitude", "phase", "noise"} <= set(genes)):
        raise InputError(
            f"Got genes={genes!r:.60}; give a table with amplitude, phase and noise, such as "
            "hela_markers() or random_genes(12, cycling=1)."
        )
    usual = {"period": HELA_PERIOD, "sigma": HELA_SIGMA}
    genes = genes.assign(**{n: genes.get(n, settings.get(n, x)) for n, x in usual.items()})
    truth = {CONTROL: genes.rename(index=str)}
    if period_change is not None or sigma_change is not None:
        truth[TREATED] = truth[CONTROL].copy()
        truth[TREATED][["period", "sigma"]] *= 1 + np.array([period_change or 0, sigma_change or 0])
    cultures = {name: {"genes": table} for name, table in truth.items()}
    return Cultures(simulate_cultures(cultures, seed=rng, **with_times(settings)), truth)


def _score(tests: bool, made: Any, method: Method, level: float, seed: int) -> Iterator[Row]:
    data, tables = truth_of(made, "data", "truth")
    if isinstance(tables, pd.DataFrame):
        tables = dict.fromkeys(data.environment_names, tables)
    made = Cultures(data, {name: table.rename(index=str) for name, table in tables.items()})
    result = method.analyse(made.data, seed)
    yield {"target": "fit", "converged": converged(result)}
    genes = result.genes_at(level)
    truth = pd.concat(made.truth).loc[pd.MultiIndex.from_frame(genes[["environment", "gene"]])]
    own = ["period", "sigma"] if method.model.periods == "per_gene" else []
    if not own:
        yield from culture_rows(result.culture_at(level), made, method)
    for name in (name for name in [*own, "amplitude", "phase"] if name in genes):
        columns = {name: "estimate", f"{name}_lower": "lower", f"{name}_upper": "upper"}
        known = {"target": name, "truth": truth[name].to_numpy()}
        known |= {"modulo": TURN} if name == "phase" else {}
        yield from estimate_rows(genes.rename(columns=columns), method, "gene", **known)
    if tests and not method.posterior:
        yield from rows_of_tests(result, made, method, seed)
    elif tests and not own:
        for row in result.differences(level).itertuples():
            tails = 2 * min(row.probability_greater, 1 - row.probability_greater)
            test = f"same_{row.parameter}"
            null = _null_is_true(test, made, row.environment, "", row.other_environment)
            yield {"target": test, "p_value": tails, "null": null}


def converged(result: Any) -> bool:
    """Return whether a posterior's verdict is good, or a fit's search for its mode finished."""
    if hasattr(result, "verdict"):
        return result.verdict.converged
    return all(culture.converged for culture in result.cultures)


def culture_rows(culture: pd.DataFrame, made: Cultures, method: Method) -> list[Row]:
    """Score each environment's period and σ against the median of the genes' true values."""
    rows = culture[culture["parameter"].isin(["period", "sigma"])]
    places = zip(rows["environment"], rows["parameter"], strict=True)
    truth = [made.truth[environment][name].median() for environment, name in places]
    return estimate_rows(rows, method, "environment", target=rows["parameter"], truth=truth)


def rows_of_tests(fit: Any, made: Cultures, method: Method, seed: int) -> Iterator[Row]:
    """Score the fit's ready-made tests."""
    table = fit.all_tests(**{"resamples": _RESAMPLES, "seed": seed, **method.testing})
    for row in table.itertuples():
        other = getattr(row, "other_environment", "")
        null = _null_is_true(row.test, made, row.environment, row.gene, other)
        place = {"environment": row.environment, "gene": row.gene or None}
        yield {"target": row.test, "p_value": row.p_value, "null": null, **place}


def _null_is_true(test: str, made: Cultures, environment: str, gene: str, other: str) -> bool:
    """Whether a test's null hypothesis is true of the simulation."""
    truth = made.truth[environment]
    if test.startswith("same_"):
        name = test.removeprefix("same_")
        others = [made.truth[other]] if other in made.truth else made.truth.values()
        return all(truth[name].equals(table[name]) for table in others)
    if test == "common_period":
        return truth["period"].nunique() == truth["sigma"].nunique() == 1
    return not np.any(truth["sigma"][gene] if gene else truth["sigma"])
