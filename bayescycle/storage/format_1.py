"""Reading format 1, which described a result as a nest of the classes that held it at the time.

Those classes are long gone or moved. Their fields are read as plain attributes, and restated as a
`Record`. Nothing here may follow a change to the models: the files are as they are.
"""

from collections.abc import Iterable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import h5py
import numpy as np

from bayescycle.inference.priors import Prior
from bayescycle.storage.names import BUILT_IN
from bayescycle.storage.reading import Reader
from bayescycle.storage.record import Record, Variable
from bayescycle.storage.timecourse import join_time_course

# Every class that a file can name, by the module that it was in.
_CLASSES = {
    "curves.kernel": "KernelCurve",
    "curves.parametric": "Parametric Logistic TripleLogistic BiExponential Emax Hyperbolic",
    "curves.periodic": "Fourier DampedWave",
    "curves.polynomial": "Legendre PerTime BSpline",
    "curves.stages": "Stages",
    "data.timecourse": "TimeCourse",
    "inference.priors": "Prior",
    "inference.verdict": "Verdict",
    "mixture.covariates": "Coding",
    "mixture.fit": "MixtureFit",
    "mixture.model": "EnvironmentMixture",
    "mixture.observations": "Observations Preparation",
    "mixture.posterior": "MixturePosterior",
    "mixture.selection": "Reason",
    "mixture.structure": "Structure Parameters",
    "mixture.tails": "Gaussian StudentT",
    "noise.design": "Design",
    "noise.environments": "Separable Nonseparable PerEnvironment",
    "noise.kernel": "KernelCovariance",
    "noise.serial": "AR1 ARMA SAD1",
    "noise.simple": "Spherical CompoundSymmetry Unstructured",
    "periods.bounds": "Bounds",
    "periods.culture_fit": "CultureFit",
    "periods.fit": "PeriodsFit",
    "periods.mode": "Mode",
    "periods.panel": "Panel",
    "periods.posterior": "PeriodsPosterior",
    "periods.problem": "Problem",
    "periods.screening.evidence": "Evidence",
    "periods.specification": "RandomPeriods",
}
_NAMES = {
    f"bayescycle.{module}:{name}": name
    for module, names in _CLASSES.items()
    for name in names.split()
}
_REASONS = {1: "asked", 2: "criterion", 3: "separation", 4: "resolution", 5: "edge"}


def read_format_1(file: h5py.File, description: Any, families: Iterable[Any]) -> Record:
    """Return the record of a file of format 1."""
    result = _Format1Reader(file, families).rebuild(description)
    restate = {
        "PeriodsFit": _periods_fit,
        "PeriodsPosterior": _periods_posterior,
        "MixtureFit": _mixture_fit,
        "MixturePosterior": _mixture_posterior,
    }
    return restate[_NAMES[description["name"]]](result)


class _Format1Reader(Reader):
    """Values are described as in format 2, but our own classes go by their module's path."""

    def _build_record(self, name: str, fields: dict[str, Any]) -> Any:
        if ":" not in name:
            return super()._build_record(name, fields)
        if name not in _NAMES:
            raise ValueError(f"it asks for {name!r}, which a result cannot hold")
        return BUILT_IN.get(_NAMES[name], SimpleNamespace)(**fields)


def _periods_fit(fit: Any) -> Record:
    estimates, cultures = {}, []
    for index, culture in enumerate(fit.cultures):
        order, mode = np.argsort(culture.problem.panel.rows), culture.mode
        curves = Variable(("gene", "curve_parameter"), culture.curves[order])
        estimates[f"environment_{index}/curves"] = curves
        for name, value in mode.point.items() if mode else ():
            variable = Variable(("gene",), value[order]) if np.ndim(value) else Variable((), value)
            estimates[f"environment_{index}/mode/{name}"] = variable
        ending = {"pivot": mode.pivot, "converged": mode.converged} if mode else {}
        cultures.append(_culture(culture.problem, fit.model) | ending)
    searched = {name: vars(evidence) for name, evidence in fit.searched.items()}
    details = {"notes": fit.notes, "cultures": cultures, "searched": searched}
    return Record("periods_fit", vars(fit.model), _data(fit), estimates, details)


def _periods_posterior(posterior: Any) -> Record:
    details = {
        "notes": posterior.notes,
        "cultures": [
            _culture(problem, posterior.model) | {"pivot": None} for problem in posterior.problems
        ],
        "verdict": vars(posterior.verdict),
    }
    specification, data = vars(posterior.model), _data(posterior)
    return Record("periods_posterior", specification, data, {}, details, posterior.idata)


def _culture(problem: Any, model: Any) -> dict[str, Any]:
    order = np.argsort(problem.panel.rows)
    priors = {
        name: Prior(
            prior.family, {k: v[order] if np.ndim(v) else v for k, v in prior.parameters.items()}
        )
        for name, prior in problem.priors.items()
    }
    bounds = problem.bounds
    return {
        "period_range": bounds.period,
        "largest_sigma": bounds.sigma,
        "priors": priors,
        # Format 1 has only the paper's terms, and its published model has one variance.
        "terms": {"baseline": None},
        "polar_priors": {},
        "variance_per_gene": not model.published,
    }


def _mixture_fit(fit: Any) -> Record:
    data, parameters, coding = _data(fit), fit.parameters, fit.preparation.coding
    covariates = np.full((len(data.genes), len(coding.centres)), np.nan)
    covariates[fit.observations.rows] = fit.observations.covariates
    estimates = {
        "logits": Variable(("cluster",), parameters.logits),
        "coefficients": Variable(("cluster", "basis"), parameters.coefficients),
        "shapes": Variable(("cluster", "environment", "shape_parameter"), parameters.shapes),
        "effects": Variable(("covariate", "effect_basis"), parameters.effects),
        "spreads": Variable(("cluster_with_spread",), np.zeros(0)),
        "covariance": Variable(("covariance_parameter",), parameters.covariance),
        "covariates": Variable(("gene", "covariate"), covariates),
        "covariate_centres": Variable(("covariate",), coding.centres),
        "covariate_scales": Variable(("covariate",), coding.scales),
        "history": Variable(("cycle",), fit.history),
        "agreement": Variable(("independent_start",), fit.starts["agreement"].to_numpy()),
    }
    for name, column in fit.selection.items():
        estimates[f"selection/{name}"] = Variable(("candidate",), column.to_numpy())
    details = {
        "mean": fit.structure.mean,
        "covariance": fit.structure.covariance,
        "noise": fit.structure.tails,
        "finding": fit.outcome[0],
        "reason": _REASONS[fit.outcome[1].value],
        "adjusted_for": [],
        "gene_noise": None,
        "variance_floor": fit.preparation.floor,
        "covariate_levels": coding.columns,
        "converged": fit.converged,
        "seed": fit.seed,
    }
    return Record("mixture_fit", vars(fit.model) | {"spread": "shared"}, data, estimates, details)


def _mixture_posterior(posterior: Any) -> Record:
    fit = _mixture_fit(posterior.fit)
    memberships = np.full((len(posterior.memberships), len(fit.data.genes)), np.nan)
    memberships[:, posterior.fit.observations.rows] = posterior.memberships
    return replace(
        fit,
        kind="mixture_posterior",
        estimates=fit.estimates | {"memberships": Variable(("cluster", "gene"), memberships)},
        details=fit.details
        | {"verdict": vars(posterior.verdict), "sampler_seed": posterior.seed, "misfits": ()},
        idata=posterior.idata,
    )


def _data(result: Any) -> Any:
    return join_time_course(vars(result.data))
