"""The likelihood, its optimum and its derivatives, against dense algebra and general optimisers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, special, stats

import bayescycle as bc
from bayescycle.inference.wald import numerical_jacobian
from bayescycle.mixture.estimation.em import from_memberships, m_step
from bayescycle.mixture.estimation.sandwich import gradient, information
from bayescycle.studies.vein_grafts import simulate_vein_grafts

CASES = {
    "paper": (bc.EnvironmentMixture.paper(3, order=2), 0.0, False),
    "paper with gaps and covariates": (bc.EnvironmentMixture.paper(3, order=2), 0.15, True),
    "centred": (bc.EnvironmentMixture(3, "per-time", "spherical", noise="student-t:4"), 0.0, False),
    "centred with gaps and covariates": (
        bc.EnvironmentMixture(3, "legendre:2,log", "ar1:time", noise="student-t:5"),
        0.15,
        True,
    ),
    "nonlinear": (bc.EnvironmentMixture(2, "fourier:1", "sad1", noise="gaussian"), 0.1, False),
    "batches": (bc.EnvironmentMixture(3, "per-time", "unstructured", noise="gaussian"), 0.2, False),
    "batches and own spreads": (
        bc.EnvironmentMixture(3, "legendre:2", "ar1", noise="student-t:5", spread="own"),
        0.1,
        False,
    ),
    "batches, from the start": (
        bc.EnvironmentMixture(3, "legendre:2", "ar1", noise="gaussian", relative_to="start"),
        0.1,
        True,
    ),
    "from the reference": (
        bc.EnvironmentMixture(
            2, "legendre:2", "spherical", noise="gaussian", relative_to="reference"
        ),
        0.1,
        False,
    ),
}


@pytest.fixture(scope="module", params=CASES)
def fit(request):
    model, missing, with_covariates = CASES[request.param]
    data = simulate_vein_grafts(
        250, times=[1, 14, 40, 90, 180], replicates=2, baseline=0.3, missing=missing
    ).data
    if "batches" in request.param:
        batch, rng = np.isin(np.arange(20), [1, 3, 10, 14, 17]), np.random.default_rng(2)
        noise = rng.normal(size=(250, 20)) * rng.uniform(0, 0.5, (250, 1)) * rng.uniform(0, 2, 20)
        values = data.values + rng.normal(size=(250, 1)) * batch + noise
        values[:5, batch] = np.nan
        data = bc.TimeCourse.from_arrays(
            values, data.times, environments=data.environments, columns={"batch": batch}
        )
    else:
        data = data.take_samples(np.arange(20) % 3 > 0)  # unbalanced
    length = np.random.default_rng(1).normal(size=250)
    return model.fit(
        data, pd.DataFrame({"length": length}, data.genes) if with_covariates else None
    )


def dense_log_likelihood(fit):
    """Each gene on its own observed samples, from the raw data, by SciPy."""
    structure, parameters = fit.structure, fit.parameters
    data, genes = fit.data, fit.observations
    matrix = structure.matrix(np, parameters.covariance)
    means = structure.curves(parameters.coefficients, parameters.shapes, structure.design)
    effects = genes.covariates @ parameters.effects @ structure.effect_basis
    labels = {"mean": 0 * data.times, "start": data.environments, "reference": data.times}
    groups = [labels[fit.model.relative_to]] * structure.centred + list(data.sheet.values())
    free = np.hstack([np.zeros((len(matrix), 1)), *(pd.get_dummies(group) for group in groups)])
    variances = np.ones(len(genes)) if genes.variances is None else genes.variances
    spreads = np.exp(parameters.log_spreads) if parameters.spreads.size else np.ones(len(means))
    for values, variance in zip(data.values[genes.rows] - effects, variances, strict=True):
        seen = np.isfinite(values)
        rows = linalg.null_space(free[seen].T).T
        shape = variance * rows @ matrix[np.ix_(seen, seen)] @ rows.T
        densities = [
            (
                stats.multivariate_t(shape=spread**2 * shape, df=structure.tails.df)
                if isinstance(structure.tails, bc.StudentT)
                else stats.multivariate_normal(cov=spread**2 * shape)
            ).logpdf(rows @ (values - mean)[seen])
            for mean, spread in zip(means, spreads, strict=True)
        ]
        yield special.logsumexp(densities, b=parameters.proportions)


def test_equals_a_dense_computation(fit):
    expected = np.array(list(dense_log_likelihood(fit)))
    np.testing.assert_allclose(fit.estimate.e_step.pointwise, expected, rtol=1e-9, atol=1e-9)
    assert fit.log_likelihood == pytest.approx(expected.sum())


def test_no_plain_step_of_em_lowers_it(fit):
    likelihood, rng = fit.estimate.e_step.likelihood, np.random.default_rng(0)
    memberships = rng.dirichlet(np.full(fit.parameters.clusters, 0.3), len(fit.observations)).T
    e_step = likelihood(from_memberships(likelihood, memberships))
    history = [e_step.log_likelihood]
    for step in range(40):
        e_step = likelihood(m_step(e_step, pattern_steps=step % 2))
        history.append(e_step.log_likelihood)
    assert np.diff(history).min() > -1e-8
    assert history[-1] > history[0] + 10


def test_nelder_mead_cannot_improve_on_the_optimum(fit):
    def cost(vector):
        return -fit.estimate.e_step.likelihood(fit.parameters.with_vector(vector)).log_likelihood

    start = fit.parameters.vector
    simplex = np.vstack([start, start + 0.01 * np.eye(len(start))])
    options = {"initial_simplex": simplex, "maxfev": 2500, "adaptive": True}
    limits = np.full(len(start), np.inf)
    limits[fit.parameters.with_vector(np.arange(len(start))).shapes] = 6  # the families' range
    bounds = optimize.Bounds(-limits, limits)
    found = optimize.minimize(cost, start, method="Nelder-Mead", bounds=bounds, options=options)
    assert fit.converged
    assert -found.fun < fit.log_likelihood + 0.002


def test_gradient_and_information_match_finite_differences(fit):
    likelihood, size = fit.estimate.e_step.likelihood, len(fit.parameters.vector)

    def at(vector):
        return likelihood(fit.parameters.with_vector(vector))

    point = fit.parameters.vector + np.random.default_rng(0).normal(0, 0.02, size)
    steps = np.full(size, 1e-5)
    scores = numerical_jacobian(lambda vector: at(vector).pointwise, point, steps)
    np.testing.assert_allclose(gradient(at(point)), scores.sum(axis=0), atol=1e-3)

    observed, products = information(likelihood, fit.parameters.with_vector(point), False)
    np.testing.assert_allclose(products, scores.T @ scores, rtol=1e-4, atol=1e-2)
    if not fit.structure.mean.shape_size:  # for shapes, the information is Gauss–Newton's
        hessian = numerical_jacobian(lambda vector: gradient(at(vector)), point, 10 * steps)
        np.testing.assert_allclose(observed, -hessian, rtol=1e-3, atol=0.02)


def test_the_parameter_count_is_the_rank_of_the_scores(fit):
    _, products = information(fit.estimate.e_step.likelihood, fit.parameters, False)
    scale = np.sqrt(products.diagonal()).clip(1e-6)
    rank = np.linalg.matrix_rank(products / scale / scale[:, None], rtol=1e-11)
    assert fit.parameter_count == rank
    assert fit.bic == pytest.approx(-2 * fit.log_likelihood + rank * np.log(len(fit.observations)))


def test_named_priors_give_the_posterior_mode_and_leave_bic_alone():
    data, flat = simulate_vein_grafts(200, baseline=0).data, bc.EnvironmentMixture.paper(3, order=1)
    priors = {
        "coefficient": bc.Prior("Normal", mu=0, sigma=0.1),
        "proportion": bc.Prior("Dirichlet", a=30),
        "noise_scale": bc.Prior("HalfNormal", sigma=0.1),
    }
    free, shrunk = flat.fit(data), replace(flat, priors=priors).fit(data)
    assert shrunk.bic == free.bic
    assert shrunk.curves["estimate"].abs().max() < 0.8 * free.curves["estimate"].abs().max()

    def density(vector):
        point = shrunk.parameters.with_vector(vector)
        return np.array(
            shrunk.estimate.e_step.likelihood(point).log_likelihood
            + stats.norm(0, 0.1).logpdf(point.coefficients).sum()
            + stats.dirichlet([30] * 3).logpdf(point.proportions)
            + stats.halfnorm(0, 0.1).logpdf(np.exp(point.covariance[0]))
        )

    point = shrunk.parameters.vector
    assert np.abs(numerical_jacobian(density, point, np.full(len(point), 1e-6))).max() < 0.1
