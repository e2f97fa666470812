"""Integrating gaps out, against dense algebra on each gene's observed samples."""

import numpy as np
import pytest
from scipy import linalg

from bayescycle.linear.gaps import Gaps

GENES, SAMPLES = 30, 11
rng = np.random.default_rng(0)
COVARIANCE = np.cov(rng.normal(size=(SAMPLES, 25)))
PRECISION = np.linalg.inv(COVARIANCE)
VALUES, MEANS = rng.normal(size=(GENES, SAMPLES)), rng.normal(size=(3, SAMPLES))
MISSING = rng.random((GENES, SAMPLES)) < 0.25
MISSING[0], MISSING[5] = False, MISSING[9]  # a complete gene, and a shared pattern


def solve(precision):
    residuals = VALUES - MEANS[:, None]
    distances = np.vecdot(residuals @ precision, residuals)
    solver = Gaps.of(MISSING).under(precision)
    return solver, solver.solve(VALUES @ precision, MEANS @ precision, distances), distances


@pytest.mark.parametrize("nuisance", [0, 2])
def test_distances_are_those_of_the_observed_samples(nuisance):
    trend = np.vander(np.arange(SAMPLES), nuisance)

    def precision(seen):
        contrasts = linalg.null_space(trend[seen].T) if nuisance else np.eye(seen.sum())
        covariance = contrasts.T @ COVARIANCE[np.ix_(seen, seen)] @ contrasts
        return contrasts @ np.linalg.solve(covariance, contrasts.T)

    _, _, distances = solve(precision(np.ones(SAMPLES, bool)))
    for i, seen in enumerate(~MISSING):
        residuals = (VALUES[i] - MEANS)[:, seen]
        expected = np.vecdot(residuals @ precision(seen), residuals)
        np.testing.assert_allclose(distances[:, i], expected)


def test_log_determinants_and_precisions_are_those_of_the_observed_samples():
    solver, weights = Gaps.of(MISSING).under(PRECISION), np.linspace(1, 2, GENES)
    blocks = [np.ix_(seen, seen) for seen in ~MISSING]
    np.testing.assert_allclose(
        np.linalg.slogdet(COVARIANCE)[1] + solver.log_determinants,
        [np.linalg.slogdet(COVARIANCE[block])[1] for block in blocks],
    )
    expected = np.zeros_like(PRECISION)
    for weight, block in zip(weights, blocks, strict=True):
        expected[block] += weight * np.linalg.inv(COVARIANCE[block])
    lost = PRECISION @ solver.sum_inverses(weights) @ PRECISION
    np.testing.assert_allclose(weights.sum() * PRECISION - lost, expected)


def test_shifts_lead_to_the_conditional_means():
    expected = np.zeros((len(MEANS), GENES, SAMPLES))
    for i, gap in enumerate(MISSING):
        regression = np.linalg.solve(COVARIANCE[np.ix_(~gap, ~gap)], COVARIANCE[np.ix_(~gap, gap)])
        residuals = VALUES[i] - MEANS
        expected[:, i, gap] = residuals[:, gap] - residuals[:, ~gap] @ regression
    solver, shifts, _ = solve(PRECISION)
    np.testing.assert_allclose(shifts.T, expected[:, MISSING])
    removal = Gaps.of(MISSING).remove(PRECISION, (VALUES[:, None] - MEANS) @ PRECISION)
    np.testing.assert_allclose(removal.shifts.T, expected[:, MISSING])

    weights = np.random.default_rng(1).random((len(MEANS), GENES))
    by_gene, by_mean = solver.sum_shifts(shifts, weights)
    np.testing.assert_allclose(by_gene, np.einsum("ji,jis->is", weights, expected))
    np.testing.assert_allclose(by_mean, np.einsum("ji,jis->js", weights, expected))
    np.testing.assert_allclose(
        solver.sum_products(shifts, weights, np.zeros(GENES)),
        np.einsum("ji,jis,jit->st", weights, expected, expected),
    )
