"""The parts of a random-periods result as a saved file holds them, with genes in input order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescycle.inference.priors import Prior
from bayescycle.periods.estimation.baseline import Baseline
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.culture_fit import CultureFit, LeastSquaresFit, ModeFit
from bayescycle.periods.estimation.mode import Mode
from bayescycle.periods.estimation.observations import Observations
from bayescycle.periods.estimation.pooling import PooledFit
from bayescycle.periods.estimation.problem import Periods, Problem
from bayescycle.periods.estimation.terms import Terms
from bayescycle.periods.estimation.variances import CommonVariance, GeneVariances
from bayescycle.storage.record import Record, Variable, arguments


def describe_problem(problem: Problem) -> dict[str, Any]:
    """Return the terms, the bounds and the priors that one environment was estimated under."""
    terms = problem.terms
    return {
        "variance_per_gene": problem.variances.per_gene,
        "terms": arguments(terms) | {"baseline": terms.baseline and arguments(terms.baseline)},
        "polar_priors": problem.polar_priors,
        "period_range": problem.bounds.period,
        "largest_sigma": problem.bounds.sigma,
        "priors": _reordered(problem.priors, np.argsort(problem.observations.rows)),
    }


def restore_problems(record: Record, periods: Periods) -> tuple[Problem, ...]:
    """Undo `describe_problem` for every environment."""
    problems = []
    for name, saved in zip(record.data.environment_names, record.details["cultures"], strict=True):
        observations = Observations.of(record.data, name)
        bounds = Bounds(saved["period_range"], saved["largest_sigma"])
        priors = _reordered(saved["priors"], observations.rows)
        baseline, polar = saved["terms"]["baseline"], saved["polar_priors"]
        terms = saved["terms"] | {"baseline": baseline and Baseline(**baseline)}
        variances = GeneVariances() if saved["variance_per_gene"] else CommonVariance()
        problems.append(
            Problem(observations, bounds, priors, periods, variances, Terms(**terms), polar)
        )
    return tuple(problems)


def describe_fits(fits: Sequence[CultureFit]) -> tuple[dict[str, Variable], list[dict[str, Any]]]:
    """Return the estimates of all environments, and the details of each."""
    estimates, cultures = {}, []
    for index, fit in enumerate(fits):
        in_input_order, group = fit.problem.observations.in_input_order, f"environment_{index}"
        curves = in_input_order(fit.curves)
        estimates[f"{group}/curves"] = Variable(("gene", "curve_parameter"), curves)
        cultures.append(describe_problem(fit.problem))
        if not isinstance(fit, ModeFit):
            continue
        cultures[-1] |= {"pivot": fit.mode.pivot, "converged": fit.mode.converged}
        for name, value in fit.mode.point.items():
            estimates[f"{group}/mode/{name}"] = Variable(
                ("gene", f"{name}_column")[: value.ndim],
                in_input_order(value) if value.ndim else value,
            )
    return estimates, cultures


def restore_fits(record: Record, periods: Periods) -> tuple[CultureFit, ...]:
    """Undo `describe_fits`."""
    fits: list[CultureFit] = []
    for index, problem in enumerate(restore_problems(record, periods)):
        rows, saved = problem.observations.rows, record.details["cultures"][index]
        curves = record.group(f"environment_{index}")["curves"][rows]
        if values := record.group(f"environment_{index}/mode"):
            point = {name: value[rows] if value.ndim else value for name, value in values.items()}
            kind = PooledFit if periods == "pooled" else ModeFit
            fits.append(kind(problem, curves, Mode(point, saved["pivot"], saved["converged"])))
        else:
            fits.append(LeastSquaresFit(problem, curves))
    return tuple(fits)


def _reordered(priors: dict[str, Prior], order: np.ndarray) -> dict[str, Prior]:
    """Reorder the parameters that have a value for each gene."""
    return {
        name: Prior(
            prior.family,
            {
                k: v[order] if isinstance(v, np.ndarray) and v.ndim else v
                for k, v in prior.parameters.items()
            },
        )
        if prior.per_element
        else prior
        for name, prior in priors.items()
    }
