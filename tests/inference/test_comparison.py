from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

import bayescycle as bc


def fit(log_likelihood, parameters, **more):
    criteria = {
        "aic": 2 * parameters - 2 * log_likelihood,
        "bic": 5 * parameters - 2 * log_likelihood,
    }
    return SimpleNamespace(
        fingerprint="",
        log_likelihood=log_likelihood,
        parameter_count=parameters,
        **criteria,
        **more,
    )


def posterior(by_value, by_time):
    def tree(level, unit):
        draws = np.random.default_rng(0).normal(level, 0.05, (2, 500, 30))
        values = xr.Dataset({"y": (("chain", "draw", unit), draws)}, {unit: range(30)})
        return xr.DataTree.from_dict({"posterior": values, "log_likelihood": values})

    verdict, idata = SimpleNamespace(converged=True), tree(by_value, "value")
    return SimpleNamespace(
        fingerprint="", verdict=verdict, idata=idata, leave_out=lambda unit: tree(by_time, unit)
    )


def test_aicc_is_shown_only_if_every_fit_has_one():
    small, large = fit(-10, 2, aicc=25.0), fit(-5, 6, aicc=40.0)
    table = bc.compare({"large": large, "small": small})
    assert table["aicc_diff"].to_dict() == {"small": 0, "large": 15}
    assert "note" not in table
    assert "aicc" not in bc.compare({"small": small, "other": fit(-5, 6)})
    with pytest.raises(bc.InputError, match="posteriors of cultures"):
        bc.compare({"large": large, "small": small}, leave_out="time")


def test_loo_leaves_out_the_unit_that_is_asked_for():
    both = {"noise": posterior(-1, -3), "curve": posterior(-2, -2)}
    assert bc.compare(both).index[0] == "noise"
    assert bc.compare(both, leave_out="time")["elpd_diff"]["noise"] == pytest.approx(-30)


def test_a_cut_is_named_as_one_beside_a_fitted_model():
    rng, times = np.random.default_rng(0), np.arange(8.0)
    phases = rng.uniform(0, 2 * np.pi, (600, 1))
    values = rng.gamma(2, 0.5, (600, 1)) * np.cos(times + phases) + rng.normal(0, 0.2, (600, 8))
    data = bc.TimeCourse.from_arrays(values, times)
    fits = {"default": bc.EnvironmentMixture(5), "one": bc.EnvironmentMixture(1, "per-time", "ar1")}
    table = bc.compare({name: model.fit(data) for name, model in fits.items()})
    assert "a cut" in table.loc["default", "note"]
    assert table.loc["one", "note"] == ""
    assert table.loc["one", "families"].startswith("1 cluster, per-time, ar1")
