"""Folding, on a mixture of normals whose modes NUTS cannot cross."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import logsumexp, softmax

from bayescycle.inference.sampling.folding import Folded, modes_under
from bayescycle.inference.sampling.sampler import Sampler

WEIGHTS = np.array([0.6, 0.3, 0.1])
CENTRES = np.array([[0.0, 0, 0, 0], [14, 3, 0, -2], [-2, -13, 4, 0]])
COVARIANCES = np.array([np.eye(4), 0.5 * np.eye(4) + 0.4, np.diag([2, 0.5, 1, 3.0])])
PRECISIONS = np.linalg.inv(COVARIANCES)


class ThreeModes:
    def __len__(self):
        return 4

    def log_density(self):
        constants = np.log(WEIGHTS) - np.linalg.slogdet(COVARIANCES).logabsdet / 2

        def at(position):
            slopes = np.matvec(PRECISIONS, CENTRES - position)
            terms = constants - np.vecdot(slopes, CENTRES - position) / 2
            return logsumexp(terms), softmax(terms) @ slopes

        return at


def draws_of(counts):
    rng = np.random.default_rng(0)
    return np.vstack(list(map(rng.multivariate_normal, CENTRES, COVARIANCES, counts, strict=True)))


def test_the_modes_come_once_each_and_the_commonest_first():
    found = modes_under(ThreeModes().log_density(), draws_of([200, 700, 100]))
    np.testing.assert_allclose(found, CENTRES[[1, 0, 2]], atol=0.05)


def test_normal_modes_fold_into_one_standard_normal():
    folded, normal = Folded(ThreeModes().log_density, CENTRES), stats.multivariate_normal([0] * 4)
    misses = [folded.log_density()(x)[0] - normal.logpdf(x) for x in draws_of([20, 0, 0])]
    assert np.ptp(misses) < 0.01
    np.testing.assert_allclose(
        np.cov(folded.fold(draws_of([0, 2000, 2000])).T), np.eye(4), atol=0.1
    )


def test_the_gradient_holds_where_the_shares_overlap():
    density = Folded(ThreeModes().log_density, CENTRES / 4).log_density()
    for x in draws_of([5, 0, 0]):
        expected = approx_fprime(x, lambda at: density(at)[0], 1e-7)
        np.testing.assert_allclose(density(x)[1], expected, atol=1e-4)


def test_a_piece_that_cannot_be_computed_leaves_the_others():
    def two_modes(y):
        offset = y - [6 * (y[0] > 3), 0]
        return (np.nan, np.nan * y) if y[0] > 7 else (-offset @ offset / 2, -offset)

    density = Folded(lambda: two_modes, np.array([[0.0, 0], [6, 0]])).log_density()
    value, gradient = density(np.array([1.5, 1]))
    share = 1 / (1 + np.exp((1.5**2 - 4.5**2) / 10))
    assert value == pytest.approx(-3.25 / 2 + np.log(share))
    assert gradient[1] == pytest.approx(-1)


def test_draws_are_exact_even_if_the_modes_are_wrong():
    """Here the normal at the origin is cut in two, so that the shares matter throughout."""
    modes, rng = np.array([[-1.0, 0, 0, 0], [2, 1, 0, 0]]), np.random.default_rng(0)
    folded = Folded(lambda: lambda x: (-x @ x / 2, -x), modes)
    proposal, density = (
        stats.multivariate_normal([0] * 4, [2, 1.5, 1, 1], seed=1),
        folded.log_density(),
    )
    tried = proposal.rvs(20_000)
    weights = softmax([density(x)[0] for x in tried] - proposal.logpdf(tried))
    draws = folded.unfold(rng.choice(tried, 2000, p=weights), rng)
    assert stats.kstest(draws, "norm").pvalue.min() > 0.005


def test_a_repeat_gives_each_mode_its_true_weight():
    """The earlier chains stayed where they began, in the wrong proportions."""
    earlier = draws_of([250, 250, 500]).reshape(4, 250, 4)
    positions, _ = Sampler(1000, 150, 2, None).repeat(ThreeModes(), earlier, seed=0, fold=True)
    nearest = np.linalg.norm(positions[..., None, :] - CENTRES, axis=-1).argmin(axis=-1)
    for chain in nearest:
        assert np.bincount(chain) / len(chain) == pytest.approx(WEIGHTS, abs=0.05)
    np.testing.assert_allclose(np.cov(positions[nearest == 1].T), COVARIANCES[1], atol=0.2)
