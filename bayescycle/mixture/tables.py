"""The tables that a fit and a posterior share, so that theirs line up."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayescycle.data.design import Design
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.fdr import benjamini_hochberg
from bayescycle.mixture.covariates import Coding
from bayescycle.mixture.likelihood import Expectation
from bayescycle.mixture.structure import Parameters, Structure
from bayescycle.noise.tails import Gaussian

_OUTLIER_FDR = 0.05
_OUTLIER_MISFIT = 3.0


def gene_table(
    data: TimeCourse, state: Expectation, probabilities: np.ndarray, typical: float
) -> pd.DataFrame:
    """Return a row for every gene of `data`. `typical` is the fit's `typical_distance`."""
    likelihood, labels = state.likelihood, probabilities.argmax(axis=0)
    distances = _own_distances(state, labels)
    relative = distances / likelihood.dimensions / typical
    chances = chdtrc(likelihood.dimensions, distances / max(typical, 1))
    outlier = benjamini_hochberg(chances) < _OUTLIER_FDR
    if not isinstance(likelihood.structure.tails, Gaussian):
        # Heavy tails expect far genes, such as those with their cluster's shape at a larger size.
        outlier &= (relative > _OUTLIER_MISFIT**2) & (distances > _centre_distances(state) / 2)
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
    table.loc[(table["status"] == "ok") & table["cluster"].isna(), "status"] = "no covariates"
    return table.assign(outlier=table["outlier"].fillna(False).astype(bool))


def typical_distance(state: Expectation) -> float:
    """Return the median gene's squared distance from its cluster, for each dimension."""
    per_dimension = _own_distances(state, state.labels) / state.likelihood.dimensions
    return max(float(np.median(per_dimension)), 1e-12)


def _centre_distances(state: Expectation) -> np.ndarray:
    """Return each gene's squared distance from the mean of all the curves."""
    shares = state.parameters.proportions
    offsets = state.means - shares @ state.means
    return shares @ state.distances - shares @ (offsets @ state.precision * offsets).sum(axis=1)


def _own_distances(state: Expectation, labels: np.ndarray) -> np.ndarray:
    return state.distances[labels, np.arange(len(labels))].clip(0)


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


def curve_table(points: Design, **columns: np.ndarray) -> pd.DataFrame:
    """Return columns of shape (clusters, points) in long form."""
    clusters = len(next(iter(columns.values())))
    keys = {
        "cluster": np.repeat(cluster_index(clusters), len(points)),
        "environment": np.tile(points.environments, clusters),
        "time": np.tile(points.times, clusters),
    }
    return pd.DataFrame(keys | {name: column.ravel() for name, column in columns.items()})


def named_parameters(
    structure: Structure, coding: Coding, parameters: Parameters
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
    return named | structure.covariance.describe(parameters.covariance, design)
