import numpy as np

from bayescycle.linear.regression import SampleCovariance, regress


def test_the_residual_in_a_gap_is_its_conditional_mean():
    rng = np.random.default_rng(0)
    matrix, columns = np.cov(rng.normal(size=(12, 40))), np.vander(np.arange(12.0), 2)
    values, weights = rng.normal(size=(20, 12)), rng.uniform(0.5, 2, (20, 12))
    missing = rng.random(values.shape) < 0.25
    values[missing] = np.nan
    fit = regress(values, columns, weights=weights, covariance=SampleCovariance(matrix))
    expected = []
    for residuals, own, gap in zip(fit.residuals, weights, missing, strict=True):
        noise = matrix / np.sqrt(np.outer(own, own))
        expected += list(
            noise[gap][:, ~gap] @ np.linalg.solve(noise[~gap][:, ~gap], residuals[~gap])
        )
    np.testing.assert_allclose(fit.gap_residuals, expected, atol=1e-6)
