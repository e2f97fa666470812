import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from bayescycle import InputError
from bayescycle.inference.estimates import Estimates, summarise_draws
from bayescycle.inference.mode import find_mode


@pytest.fixture
def regression():
    rng = np.random.default_rng(0)
    design = pd.DataFrame(rng.normal(size=(20, 3)), columns=["a", "b", "c"])
    fit = sm.OLS(design["a"] + rng.normal(size=20), design).fit()
    return fit, Estimates.dense(fit.params, fit.cov_params().to_numpy(), fit.df_resid)


def test_tables_and_tests_agree_with_statsmodels(regression):
    fit, estimates = regression
    np.testing.assert_allclose(estimates.summary(0.9)[["lower", "upper"]], fit.conf_int(0.1))
    pd.testing.assert_frame_equal(estimates.cov_params(), fit.cov_params())
    test = estimates.wald_test(["b", "c"], lambda values, _: (values, np.eye(2)))
    assert test.p_value == pytest.approx(fit.f_test("b = 0, c = 0").pvalue)
    with pytest.raises(InputError, match="no parameter 'd'"):
        estimates.cov_params(["d"])


def test_draws_of_an_angle_are_summarised_around_the_circle():
    draws = np.random.default_rng(0).normal(0.05, 0.2, 20_000) % (2 * np.pi)
    found = summarise_draws(draws, 0.95, circular=True)
    np.testing.assert_allclose(list(found.values()), [0.05, 0.2, -0.342, 0.442], atol=0.01)


@pytest.mark.parametrize("with_gradient", [True, False])
def test_the_search_for_a_mode_stops_at_a_bound(with_gradient):
    def log_density(x):
        value = -((x - [1, 5]) ** 2).sum() / 2
        return (value, [1, 5] - x) if with_gradient else value

    bounds = np.array([[-2.0, 2.0]] * 2)
    position, converged = find_mode(log_density, 2, bounds=bounds, with_gradient=with_gradient)
    np.testing.assert_allclose(position, [1, 2], atol=1e-3)
    assert converged
