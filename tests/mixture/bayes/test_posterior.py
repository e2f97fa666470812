"""The PyMC model against the NumPy likelihood, and one real run of the sampler."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import special

import bayescycle as bc
from bayescycle.inference.sampling.compilation import uncompiled_mode
from bayescycle.inference.sampling.log_sum_exp import LogSumExp
from bayescycle.mixture.bayes import pointwise as pointwise_module
from bayescycle.mixture.bayes.draws import relabel
from bayescycle.mixture.bayes.graph import build_model
from bayescycle.mixture.bayes.priors import free_values
from bayescycle.mixture.estimation.sandwich import gradient
from bayescycle.studies.vein_grafts import simulate_vein_grafts


@pytest.fixture(scope="module")
def truth():
    return simulate_vein_grafts(700, noise=0.25, missing=0.05, sample_noise=0.05, replicates=2)


@pytest.fixture(scope="module")
def posterior(truth):
    return bc.EnvironmentMixture(8, "legendre:3", "spherical", noise="student-t:8").sample(
        truth.data
    )


def likelihood_and_gradients(model, point):
    """Evaluate the observed variable's log density and its gradient, in natural units."""
    plain = pm.model.transform.conditioning.remove_value_transforms(model)
    pointwise = plain.logp(plain.observed_RVs, sum=False)[0]
    outputs = [pointwise, *pytensor.grad(pointwise.sum(), plain.value_vars)]
    function = pytensor.function(plain.value_vars, outputs, mode=uncompiled_mode())
    pointwise, *gradients = function(**point)
    return pointwise, dict(zip((v.name for v in plain.value_vars), gradients, strict=True))


@pytest.mark.parametrize(
    ("model", "missing", "with_covariates"),
    [
        (bc.EnvironmentMixture.paper(4), 0.0, False),
        (bc.EnvironmentMixture.paper(1), 0.1, True),
        (bc.EnvironmentMixture(3, "per-time", "ar1:time", noise="student-t"), 0.1, True),
    ],
)
def test_the_pymc_model_has_the_same_likelihood_and_optimum(model, missing, with_covariates):
    data = simulate_vein_grafts(300, baseline=0, missing=missing).data
    table = pd.DataFrame({"x": np.sin(np.arange(300))}, data.genes) if with_covariates else None
    fit = model.fit(data, table)
    graph = model.build(data, table)

    pointwise, gradients = likelihood_and_gradients(
        graph, free_values(fit.structure, fit.parameters)
    )
    np.testing.assert_allclose(
        pointwise, fit.estimate.e_step.pointwise[fit.observations.rows.argsort()]
    )
    gradients["proportion"] = gradients.get("proportion", 300) / 300 - 1  # along the simplex
    assert max(np.abs(part).max() for part in gradients.values()) < 0.1

    away = fit.parameters.with_vector(fit.parameters.vector * 1.1)
    e_step = fit.estimate.e_step.likelihood(away)
    expected = away.with_vector(gradient(e_step))
    for variant in (graph, build_model(fit.estimate, data, fit.priors, pointwise=False)):
        pointwise, gradients = likelihood_and_gradients(variant, free_values(fit.structure, away))
        assert pointwise.sum() == pytest.approx(e_step.log_likelihood)
        np.testing.assert_allclose(gradients["coefficient"], expected.coefficients, atol=1e-6)
        np.testing.assert_allclose(gradients["pattern"], expected.covariance[1:], atol=1e-3)


def test_the_model_starts_at_the_fit_and_can_simulate():
    fit = bc.EnvironmentMixture.paper(3).fit(simulate_vein_grafts(2000, baseline=0).data)
    model, point = fit.build(), free_values(fit.structure, fit.parameters)
    with pytensor.config.change_flags(mode=uncompiled_mode()):
        start = model.initial_point()
        drawn = pm.draw(pm.do(model, point)["expression"], random_seed=0)
    np.testing.assert_allclose(start["coefficient"], point["coefficient"])
    np.testing.assert_allclose(np.exp(start["noise_scale_log__"]), point["noise_scale"])
    assert "proportion_simplex__" in start
    np.testing.assert_allclose(drawn.mean(axis=0), fit.data.values.mean(axis=0), atol=0.08)
    np.testing.assert_allclose(drawn.std(axis=0), fit.data.values.std(axis=0), rtol=0.25)


def test_the_fast_log_sum_is_exact():
    values = np.random.default_rng(0).normal(size=(5, 400)) * np.geomspace(0.01, 1000, 400)
    summed = LogSumExp()(values)[0].eval(mode=uncompiled_mode())
    np.testing.assert_allclose(summed, special.logsumexp(values, axis=0), rtol=1e-13, atol=1e-12)


def test_the_posterior_converges_and_lines_up_with_the_fit(posterior):
    assert posterior.verdict.converged
    sampled, fitted = posterior.summary(), posterior.fit.summary()
    assert list(sampled.index) == list(fitted.index)
    assert list(sampled) == list(fitted)
    assert ((sampled["estimate"] - fitted["estimate"]).abs() < 1.5 * fitted["se"]).all()
    np.testing.assert_allclose(sampled["se"], fitted["se"], rtol=0.3)
    assert (posterior.genes["cluster"] == posterior.fit.genes["cluster"]).mean() > 0.99
    np.testing.assert_allclose(posterior.curves["se"], posterior.fit.curves["se"], rtol=0.4)
    assert list(posterior.clusters) == list(posterior.fit.clusters)


def test_credible_bands_include_sample_noise(posterior):
    cells = posterior.fit.structure.design.cells
    with_noise, without = (posterior.curve_draws(cells, flag).std(axis=0) for flag in (True, False))
    assert (with_noise[0] > 1.3 * without[0]).all()
    stored = posterior.idata.posterior["curve"].std(("chain", "draw")).to_numpy()
    np.testing.assert_allclose(stored.reshape(8, -1), with_noise)


def test_loo_leaves_out_genes(posterior):
    pointwise = posterior.idata.log_likelihood["expression"]
    assert pointwise["gene"].to_numpy().tolist() == posterior.fit.data.genes.tolist()
    score = az.loo(posterior.idata)
    assert score.elpd == pytest.approx(-posterior.fit.aic / 2, abs=25)
    assert len(az.summary(posterior.idata, var_names=["proportion"])) == 8


def test_switched_labels_are_put_back(posterior):
    tree = posterior.idata.copy(deep=True)
    for name in ("proportion", "coefficient"):
        draws = tree.posterior[name].to_numpy()
        draws[1] = draws[1][:, ::-1]
        draws[2, 50:] = np.roll(draws[2, 50:], 3, axis=1)
    relabel(posterior.fit.estimate, tree, posterior.fit.parameters)
    for name in ("proportion", "coefficient"):
        np.testing.assert_array_equal(tree.posterior[name], posterior.idata.posterior[name])


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")  # its limit falls with the draws
def test_pointwise_values_are_thinned_to_bound_memory(posterior, monkeypatch):
    monkeypatch.setattr(pointwise_module, "_MOST_POINTWISE", 700 * 500)
    tree = posterior.idata.copy(deep=True)
    del tree["log_likelihood"]
    pointwise_module.add_pointwise(
        posterior.fit.estimate,
        posterior.data,
        tree,
        relabel(posterior.fit.estimate, tree, posterior.fit.parameters),
    )
    thinned = tree.log_likelihood["expression"]
    assert thinned.size == 700 * 500
    np.testing.assert_array_equal(thinned, posterior.idata.log_likelihood["expression"][:, ::8])
    assert az.loo(tree).elpd == pytest.approx(az.loo(posterior.idata).elpd, abs=5)


def test_a_loaded_posterior_is_the_same(posterior, tmp_path):
    posterior.save(tmp_path / "posterior.nc")
    loaded = bc.load(tmp_path / "posterior.nc")
    assert loaded.verdict == posterior.verdict
    for table in ("genes", "clusters", "curves"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(posterior, table))
    assert bc.compare({"a": loaded, "b": posterior})["elpd_diff"].abs().max() < 1e-6
