import numpy as np
import pytest

from bayescycle.mixture.hypotheses.shrinkage import shrunken_lengths


def lengths(differences, df=np.inf):
    """Shrink differences, as (hypotheses, values), that were measured with unit noise."""
    rng = np.random.default_rng(0)
    measured = differences + rng.normal(size=differences.shape)
    return shrunken_lengths(measured + rng.normal(size=(2000, *measured.shape)), df, rng)


@pytest.mark.parametrize("df", [np.inf, 10])
def test_noise_is_not_taken_for_a_difference(df):
    # Unshrunken, each length would be about 6.
    assert (lengths(np.zeros((8, 20)), df) > 1).mean(axis=0).max() < 0.5


def test_intervals_hold_differences_of_every_size():
    sizes = np.repeat([0, 1, 3, 30, 3000], 20)[:, None]
    truth = sizes * np.random.default_rng(1).normal(size=(100, 10))
    lower, upper = np.quantile(lengths(truth), [0.025, 0.975], axis=0)
    true = np.linalg.norm(truth, axis=1)
    assert np.mean((lower <= true) & (true <= upper)) > 0.88
    np.testing.assert_allclose((upper - lower)[60:], 2 * 1.96, rtol=0.15)
