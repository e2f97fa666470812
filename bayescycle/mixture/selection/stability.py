"""How well each cluster recurs.

A probability of membership says only that a gene is far from a boundary, and pure noise has many
such genes. Stability is Cohen's κ between two clusterings on whether genes are in the cluster:
1 if they always agree, and 0 if they agree as often as chance has it.
"""

import numpy as np

from bayescycle.mixture.estimation.likelihood import EStep, Likelihood
from bayescycle.mixture.estimation.replicates import shows_noise
from bayescycle.mixture.estimation.restating import refit, restate
from bayescycle.mixture.estimation.starts import Subsample, subsample_size
from bayescycle.mixture.selection.signal import has_signal

_SPLITS, _STARTS, _ITERATIONS = 4, 4, 20


def stability(e_step: EStep, seed: int) -> np.ndarray:
    """Return κ between halves of the replicates or, without any, of the genes."""
    if e_step.parameters.clusters == 1:
        return np.array([np.nan])
    if shows_noise(e_step.likelihood.structure.layout):
        return _between_replicates(e_step)
    if not has_signal(e_step.likelihood.observations, e_step.likelihood.structure.layout):
        # Starts can agree on a chance pattern, which no other experiment would show.
        return np.zeros(e_step.parameters.clusters)
    return _between_starts(e_step, np.random.default_rng(seed))


def _between_replicates(e_step: EStep) -> np.ndarray:
    """Cluster the odd replicates of every cell, and the even ones, each starting from the fit."""
    structure, genes = e_step.likelihood.structure, e_step.likelihood.observations
    design, matrix = structure.design, structure.matrix(np, e_step.parameters.covariance)
    together = design.cell[:, None] == design.cell
    rank = (together & (design.replicate[:, None] > design.replicate)).sum(axis=1)
    labels = np.full((2, len(genes)), -1)
    for half in range(2):
        samples = np.flatnonzero((together.sum(axis=1) > 1) & (rank % 2 == half))
        if len(samples) <= np.linalg.matrix_rank(structure.layout.baseline[samples]):
            return np.full(e_step.parameters.clusters, np.nan)
        found = refit(restate(e_step, samples, matrix, genes.variances))
        labels[half, found.likelihood.observations.rows] = found.labels
    first, second = labels[:, (labels >= 0).all(axis=0)]
    return _kappas(first, second, e_step.parameters.clusters).diagonal().clip(0)


def _between_starts(e_step: EStep, rng: np.random.Generator) -> np.ndarray:
    """Cluster two halves of the genes afresh, and compare their nearest matches to each cluster."""
    parameters, count = e_step.parameters, e_step.parameters.clusters
    structure, genes = e_step.likelihood.structure, e_step.likelihood.observations
    size = max(len(genes) // 2, count + 1)

    def labels_from(rows: np.ndarray) -> np.ndarray:
        likelihood = Likelihood(structure, genes.take(np.sort(rows)))
        half = Subsample(
            likelihood, parameters.covariance, parameters.effects, subsample_size(count), rng
        )
        best = half.run(half.seed_centres(_STARTS, count), _ITERATIONS).best()
        return e_step.likelihood(half.parameters(best)).labels

    kappas = []
    for _ in range(_SPLITS):
        order = rng.permutation(len(genes))
        first, second = labels_from(order[:size]), labels_from(order[-size:])
        with_fit = np.array([_kappas(e_step.labels, half, count) for half in (first, second)])
        # A cluster that neither half has gains nothing from their agreeing on its neighbour.
        between = _kappas(first, second, count)[*with_fit.argmax(axis=2)]
        kappas.append(np.minimum(between, with_fit.max(axis=2).mean(axis=0)))
    return np.mean(kappas, axis=0).clip(0)


def _kappas(first: np.ndarray, second: np.ndarray, count: int) -> np.ndarray:
    """Return κ for being in each cluster of `first`, and in each of `second`."""
    pairs = np.bincount(first * count + second, minlength=count**2).reshape(count, count)
    both = pairs / max(len(first), 1)
    one, other = both.sum(axis=1, keepdims=True), both.sum(axis=0)
    return 2 * (both - one * other) / (one + other - 2 * one * other).clip(1e-12)
