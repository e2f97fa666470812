"""The tables of genes, clusters, curves and parameters."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayescycle.annotation.names import with_name_column
from bayescycle.data.design import Design
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.estimates import Estimates, interval, propagate
from bayescycle.inference.fdr import benjamini_hochberg
from bayescycle.inference.wald import numerical_jacobian
from bayescycle.mixture import rules
from bayescycle.mixture.estimation.covariates import CovariateCoding
from bayescycle.mixture.estimation.density import standardise
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.likelihood import EStep
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.estimation.structure import Parameters, Structure


def gene_table(
    data: TimeCourse, e_step: EStep, probabilities: np.ndarray, typical: float
) -> pd.DataFrame:
    """Return a row for every gene of `data`. `typical` is the fit's `typical_distance`."""
    likelihood, labels = e_step.likelihood, probabilities.argmax(axis=0)
    distances = _own_distances(e_step, labels)
    relative = distances / likelihood.dimensions / typical
    p_values = chdtrc(likelihood.dimensions, distances / max(typical, 1))
    outlier = benjamini_hochberg(p_values) < rules.OUTLIER_FDR
    if likelihood.expects_strays:
        outlier &= relative > rules.OUTLIER_MISFIT**2
        outlier &= _unexplained(e_step, labels) > rules.OUTLIER_UNEXPLAINED
    placed = pd.DataFrame(
        {
            "cluster": pd.array(labels + 1, "Int64"),
            "probability": probabilities.max(axis=0),
            "misfit": np.sqrt(relative),
            "outlier": pd.array(outlier, "boolean"),
        },
        index=likelihood.observations.rows,
    )
    table = pd.DataFrame({"gene": data.genes, "status": data.status}).join(placed)
    table = with_name_column(table, data)
    table.loc[(table["status"] == "ok") & table["cluster"].isna(), "status"] = "no covariates"
    return table.assign(outlier=table["outlier"].fillna(False).astype(bool))


def typical_distance(e_step: EStep) -> float:
    """Return the median gene's squared distance from its cluster, for each dimension."""
    per_dimension = _own_distances(e_step, e_step.labels) / e_step.likelihood.dimensions
    return max(float(np.median(per_dimension)), 1e-12)


def _unexplained(e_step: EStep, labels: np.ndarray) -> np.ndarray:
    """Return each gene's squared distance from its cluster, over that from the mean curve."""
    shares = e_step.parameters.proportions
    scales = e_step.likelihood.observations.variances, e_step.parameters.log_spreads
    distances = e_step.distances / standardise(np, np.ones(e_step.distances.shape), *scales)
    offsets = e_step.means - shares @ e_step.means
    whole = shares @ distances - shares @ (offsets @ e_step.precision * offsets).sum(axis=1)
    return distances[labels, np.arange(len(labels))] / whole.clip(1e-100)


def _own_distances(e_step: EStep, labels: np.ndarray) -> np.ndarray:
    return e_step.distances[labels, np.arange(len(labels))].clip(0)


def by_gene(
    data: TimeCourse, rows: np.ndarray, values: np.ndarray, columns: pd.Index
) -> pd.DataFrame:
    """Return values of the analysed genes in input order, with NaN for the genes left out."""
    spread = np.full((len(data.genes), values.shape[1]), np.nan)
    spread[rows] = values
    return pd.DataFrame(spread, pd.Index(data.genes, name="gene"), columns)


def assignments(probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """Return the number of genes assigned to each cluster, and their mean probability."""
    labels, count = probabilities.argmax(axis=0), len(probabilities)
    genes = np.bincount(labels, minlength=count)
    total = np.bincount(labels, probabilities.max(axis=0), count)
    return {"genes": genes, "certainty": total / np.where(genes, genes, np.nan)}


def cluster_index(clusters: int) -> pd.Index:
    """Return the clusters' numbers, from 1."""
    return pd.RangeIndex(1, clusters + 1, name="cluster")


def curve_points(design: Design, times: np.ndarray | int | None) -> Design:
    """Return where to evaluate the curves. No environment goes beyond its own sampled range."""
    if times is None:
        return design.cells
    series = [design.observed(k) for k in range(len(design.names))]
    if isinstance(times, int | np.integer):
        grids = [spread_between(sampled, times) for sampled in series]
    else:
        wanted = np.unique(np.asarray(times, float))
        grids = [wanted[(wanted >= t[0]) & (wanted <= t[-1])] for t in series]
        if not sum(map(len, grids)):
            raise InputError(
                f"None of the times {times} lies in the sampled range, "
                f"{design.times.min():g} to {design.times.max():g}."
            )
    names = np.repeat(np.array(design.names, object), [len(grid) for grid in grids])
    return Design(np.concatenate(grids), names)


def spread_between(sampled: np.ndarray, count: int | np.integer) -> np.ndarray:
    """Return about `count` times, as many in each gap, so that a crowded start looks smooth."""
    gaps = len(sampled) - 1
    steps = max(round(count / max(gaps, 1)), 1)
    return np.interp(np.arange(gaps * steps + 1) / steps, np.arange(gaps + 1), sampled)


def curve_table(points: Design, band: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return the columns of an interval, each of shape (clusters, points), in long form."""
    clusters = len(band["estimate"])
    keys = {
        "cluster": np.repeat(cluster_index(clusters), len(points)),
        "environment": np.tile(points.environments, clusters),
        "time": np.tile(points.times, clusters),
    }
    return pd.DataFrame(keys | {k: band[k].ravel() for k in ("estimate", "lower", "upper", "se")})


def named_parameters(
    structure: Structure, coding: CovariateCoding, parameters: Parameters
) -> dict[str, float]:
    """Return the parameters that `summary` lists, on their natural scales."""
    design, cells = structure.design, structure.design.cells
    named = {f"proportion[{j}]": share for j, share in enumerate(parameters.proportions, 1)}
    for k, environment in enumerate(design.names if structure.mean.shape_size else ()):
        for name, values in structure.mean.describe(
            parameters.shapes[:, k], design.observed(k)
        ).items():
            named |= {f"{name}[{j}, {environment}]": value for j, value in enumerate(values, 1)}
    effects = parameters.effects @ structure.effect_basis / coding.scales[:, None]
    for name, effect in zip(coding.names, effects, strict=True):
        if not structure.centred:
            named[f"effect[{name}]"] = effect[0]
            continue
        by_cell = effect[design.membership.argmax(axis=0)]
        for environment, time, value in zip(cells.environments, cells.times, by_cell, strict=True):
            named[f"effect[{name}, {environment}, {time:g}]"] = value
    if parameters.log_spreads is not None:
        named |= {f"spread[{j}]": s for j, s in enumerate(np.exp(parameters.log_spreads), 1)}
    return named | structure.covariance.describe(parameters.covariance, design)


def curve_bands(
    fitted: PointEstimate, noise: SampleNoise | None, points: Design, level: float
) -> pd.DataFrame:
    """Return the table of `MixtureFit.curves_at`."""
    structure, parameters = fitted.structure, fitted.parameters
    curves = structure.curves(parameters.coefficients, parameters.shapes, points)
    each = np.arange(parameters.clusters)
    covariances = fitted.curve_covariance[each, :, each]
    variance = propagate(structure.jacobian(parameters, points), covariances).clip(0)
    df = np.full(variance.shape, np.inf)
    if noise is not None:
        variance, df = noise.widen(variance, noise.loadings(points))
    return curve_table(points, interval(curves, variance, level, df))


def summary_table(fitted: PointEstimate, level: float) -> pd.DataFrame:
    """Return the table of `MixtureFit.summary`."""
    table = named_estimates(fitted).summary(level)
    held = ~(table["se"] > 0)
    table.loc[held, ["se", "lower", "upper"]] = np.nan
    shares = table.index[: fitted.parameters.clusters]
    table.loc[shares] = table.loc[shares].clip(0, 1)
    return table


def named_estimates(fitted: PointEstimate) -> Estimates:
    """Return the `named_parameters`, with their covariance J Σ Jᵀ by the delta method."""
    point, covariance = fitted.parameters.vector, fitted.covariance

    def named(vector: np.ndarray) -> dict[str, float]:
        trial = fitted.parameters.with_vector(vector)
        return named_parameters(fitted.structure, fitted.coding, trial)

    estimate = pd.Series(named(point), dtype=float).rename_axis("parameter")
    used = covariance.diagonal() > 0
    used[fitted.parameters.with_vector(np.arange(len(point))).coefficients] = False

    def moved(change: np.ndarray) -> np.ndarray:
        vector = point.copy()
        vector[used] += change
        return np.array(list(named(vector).values()))

    jacobian = np.zeros((len(estimate), 0))
    if used.any():
        jacobian = numerical_jacobian(moved, np.zeros(used.sum()), np.full(used.sum(), 1e-5))
    block = covariance[np.ix_(used, used)]
    return Estimates(
        estimate.index,
        estimate.to_numpy(),
        propagate(jacobian, block),
        lambda at: jacobian[at] @ block @ jacobian[at].T,
    )


def cluster_table(
    fitted: PointEstimate, separated: np.ndarray, collapsed: np.ndarray
) -> pd.DataFrame:
    """Return the table of `MixtureFit.clusters`."""
    count, shares = fitted.parameters.clusters, fitted.parameters.proportions
    jacobian = np.diag(shares) - np.outer(shares, shares)
    variances = propagate(jacobian, fitted.covariance[:count, :count])
    return pd.DataFrame(
        {
            "cluster": cluster_index(count),
            "proportion": shares,
            "se": np.sqrt(variances.clip(0)),
            **assignments(fitted.e_step.probabilities),
            "separated": separated,
            "collapsed": collapsed,
            "sample_sd": fitted.sample_noise.excess(np.arange(count)[:, None])[:, 0, 0],
        }
    )
