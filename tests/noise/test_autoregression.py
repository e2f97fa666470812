import numpy as np
import pytest

from bayescycle.noise.autoregression import Lags, SerialNoise

TIMES = np.array([0, 2, 4, 6, 8, 13, 15, 17.0])


def test_the_matrix_is_rho_to_the_power_of_the_lag():
    noise = SerialNoise(Lags.of(TIMES, np.ones((1, 8), bool)), np.array(0.6))
    np.testing.assert_allclose(noise.matrix(0), 0.6 ** (np.abs(TIMES[:, None] - TIMES) / 2))


@pytest.mark.parametrize("replicates", [1, 3])
def test_the_fast_methods_agree_with_the_matrix(replicates):
    times = TIMES.repeat(replicates)
    seen = np.random.default_rng(0).random((1, len(times))) > 0.3
    noise = SerialNoise(Lags.of(times, seen), np.array(0.6), np.array(0.4))
    units, matrix = np.eye(len(times))[seen[0], None], noise.matrix(0)
    innovations, log_determinant = noise.whiten(np, units)
    whitener = innovations[:, seen].T
    np.testing.assert_allclose(whitener.T @ whitener, np.linalg.inv(matrix), atol=1e-12)
    assert log_determinant == pytest.approx(-np.linalg.slogdet(matrix)[1] / 2)
    np.testing.assert_allclose(noise.colour(innovations * seen) * seen, units, atol=1e-12)
    transposed = [noise.whiten_transposed(unit)[seen] for unit in units]
    np.testing.assert_allclose(transposed, whitener, atol=1e-12)
