import numpy as np
import pytest
from scipy import stats

from bayescycle.linear.discoveries import adaptive_q_values, local_fdr, null_share
from bayescycle.linear.noise_mixture import NoiseMixture
from bayescycle.linear.regression import SampleCovariance


@pytest.fixture(scope="module")
def scores():
    """70% standard normal, and the rest centred on 3."""
    return np.random.default_rng(0).normal(size=50_000) + 3 * (np.arange(50_000) < 15_000)


def test_q_values_use_all_of_their_rate(scores):
    p_values = stats.norm.sf(scores)
    assert null_share(p_values) == pytest.approx(0.7, abs=0.015)
    called = np.flatnonzero(adaptive_q_values(p_values) <= 0.05)
    assert (called >= 15_000).mean() == pytest.approx(0.05, abs=0.007)


def test_the_local_rate_is_the_true_probability_of_the_null(scores):
    null, other = 0.7 * stats.norm.pdf(scores), 0.3 * stats.norm.pdf(scores - 3)
    assert np.abs(local_fdr(stats.norm.sf(scores)) - null / (null + other)).mean() < 0.02


def test_a_mixture_of_noise_learns_its_shares_and_calibrates_every_kind():
    rng, steps = np.random.default_rng(1), np.arange(40)
    covariances = [rho ** np.abs(steps[:, None] - steps) for rho in (0.0, 0.4, 0.8)]
    roots = np.linalg.cholesky(covariances)[np.repeat([0, 2], [2100, 900])]
    values = np.matvec(roots, rng.normal(size=(3000, 40)))
    values[rng.random(values.shape) < 0.1] = np.nan
    columns = np.c_[np.cos(steps / 3), np.sin(steps / 3), np.ones(40)]
    noise = NoiseMixture.learn(values, columns, list(map(SampleCovariance, covariances)))
    assert noise.shares[[0, -1]] == pytest.approx([0.7, 0.3], abs=0.04)
    rejected = noise.fit(values, columns).p_values(np.eye(3)[:2]) <= 0.05
    assert 0.035 <= rejected[:2100].mean() <= 0.065
    assert 0.03 <= rejected[2100:].mean() <= 0.08
