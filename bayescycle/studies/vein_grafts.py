"""Simulated vein grafts, after the rabbit study of Wang et al. (2012).

The paper prints neither its curves' coefficients nor its covariance. The curves here are cubics
drawn after its description of clusters A to H, and the proportions are our own.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayescycle.data.timecourse import TimeCourse
from bayescycle.noise import autoregression
from bayescycle.studies.settings import check_settings

RABBIT_TIMES = (1.0, 3.0, 7.0, 14.0, 28.0, 90.0, 180.0)
PAPER_TIMES = (1.0, 28.0, 90.0, 180.0)
ENVIRONMENTS = ("high flow", "low flow")

_KNOT_DAYS = (1.0, 45.0, 110.0, 180.0)
# The proportion, then the curve at the knots under high flow and under low flow.
_CLUSTERS = {
    "A": (0.03, (3.2, -0.4, 0.5, 1.3), (2.6, 0.1, 0.6, 1.1)),
    "B": (0.10, (1.4, -0.1, 0.2, 0.6), (1.4, -0.1, 0.2, 0.6)),
    "C": (0.36, (0.0, 0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0)),
    "D": (0.22, (0.1, -0.3, -0.7, -0.9), (-0.3, -0.1, 0.1, 0.3)),
    "E": (0.14, (-0.5, 0.9, 0.4, -0.1), (-0.5, 0.9, 0.4, -0.1)),
    "F": (0.07, (-0.8, 2.1, 1.0, 0.2), (-0.6, 1.6, 0.9, 0.1)),
    "G": (0.06, (-0.7, 0.6, 1.7, 1.2), (-0.7, 0.8, 2.1, 0.5)),
    "H": (0.02, (-1.1, 3.6, 1.5, 0.0), (-0.9, 2.9, 1.7, 0.5)),
}


@dataclass(frozen=True, eq=False)
class VeinGrafts:
    """A simulated experiment, with its truth. Clusters are numbered from 0, for A, to 7, for H.

    Attributes
    ----------
    data : TimeCourse
    labels : array of int, shape (genes,)
    proportions : array, shape (clusters,)
    means : array, shape (clusters, samples)
        The true curves at the samples of `data`, without baselines or sample-level noise.
    covariance : array, shape (samples, samples)
        Of a gene about its cluster, its baseline included.
    differs : array of bool, shape (clusters,)
        Whether the cluster's curve differs between the flows.
    """

    data: TimeCourse
    labels: np.ndarray
    proportions: np.ndarray
    means: np.ndarray
    covariance: np.ndarray
    differs: np.ndarray

    def best_labels(self) -> np.ndarray:
        """Return each gene's most probable cluster under the true parameters, for complete data."""
        weights = np.linalg.solve(self.covariance, self.means.T)
        offsets = np.log(self.proportions) - (self.means * weights.T).sum(axis=1) / 2
        return (self.data.values @ weights + offsets).argmax(axis=1)

    def curves(self) -> pd.DataFrame:
        """Return the true curves: cluster, environment, time and value."""
        design = pd.DataFrame({"environment": self.data.environments, "time": self.data.times})
        tables = [design.assign(cluster=j, value=row) for j, row in enumerate(self.means)]
        table = pd.concat(tables).drop_duplicates(ignore_index=True)
        return table[["cluster", "environment", "time", "value"]]


def simulate_vein_grafts(
    genes: int = 14_958,
    *,
    times: ArrayLike = RABBIT_TIMES,
    replicates: int = 1,
    noise: float = 0.4,
    correlation: float = 0.6,
    flow_correlation: float = 0.4,
    baseline: float = 1.5,
    sample_noise: float = 0.0,
    effect: float = 1.0,
    missing: float = 0.0,
    seed: int | np.random.Generator = 0,
) -> VeinGrafts:
    """Simulate eight clusters of genes under high and low blood flow.

    Parameters
    ----------
    genes : int
    times : array
        Days after grafting, from 1 to 180.
    replicates : int
        Replicates share half of the variance of a gene about its cluster.
    noise, correlation, flow_correlation : float
        The SD of a gene about its cluster, its AR(1) correlation between successive times, and its
        correlation between the flows.
    baseline : float
        The SD of the genes' levels.
    sample_noise : float
        The SD of a shift that all genes of a cluster share in one sample.
    effect : float
        Scales the differences between the flows; 0 removes them.
    missing : float
        The share of values to delete, at random.
    seed : int or Generator
    """
    check_settings(genes=genes, replicates=replicates, noise=noise, baseline=baseline)
    check_settings(correlation=correlation, flow_correlation=flow_correlation)
    check_settings(sample_noise=sample_noise, missing=missing)
    rng, days = np.random.default_rng(seed), np.sort(np.asarray(times, float))
    flow, time, _ = np.indices((2, len(days), replicates)).reshape(3, -1)
    proportions = np.array([cluster[0] for cluster in _CLUSTERS.values()])
    knots = np.array([cluster[1:] for cluster in _CLUSTERS.values()])
    knots[:, 1] = knots[:, 0] + effect * (knots[:, 1] - knots[:, 0])
    cubic = np.vander(days / 180, 4) @ np.linalg.inv(np.vander(np.array(_KNOT_DAYS) / 180))
    means = (knots @ cubic.T)[:, flow, time]

    pattern = autoregression.correlation(np, correlation, np.abs(time[:, None] - time))
    pattern = pattern * np.where(flow[:, None] == flow, 1, flow_correlation)
    if replicates > 1:
        pattern = (pattern + np.eye(len(time))) / 2
    covariance = noise**2 * pattern + baseline**2

    labels = rng.choice(len(proportions), genes, p=proportions)
    values = rng.normal(size=(genes, len(time))) @ np.linalg.cholesky(covariance).T
    values += (means + sample_noise * rng.normal(size=means.shape))[labels]
    values[rng.random(values.shape) < missing] = np.nan
    data = TimeCourse.from_arrays(
        values, days[time], environments=np.array(ENVIRONMENTS)[flow], time_unit="d"
    )
    differs = (knots[:, 0] != knots[:, 1]).any(axis=1)
    return VeinGrafts(data, labels, proportions, means, covariance, differs)


def simulate_paper_study(seed: int | np.random.Generator = 0, effect: float = 1.0) -> VeinGrafts:
    """Simulate the paper's own study: 4,800 genes at four times, with no baselines."""
    return simulate_vein_grafts(4800, times=PAPER_TIMES, baseline=0.0, effect=effect, seed=seed)
