"""The PyMC model against the NumPy likelihood, and one real run of the sampler."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
import xarray as xr
from pymc.initial_point import make_initial_point_fn
from scipy import linalg, special, stats

import bayescycle as bc
from bayescycle.inference.sampling.compilation import log_density, uncompiled_mode
from bayescycle.inference.sampling.draws import evaluate, labelled
from bayescycle.inference.sampling.log_sum_exp import LogSumExp
from bayescycle.inference.sampling.shortcuts import take_shortcuts
from bayescycle.inference.verdict import ConvergenceWarning
from bayescycle.mixture import rules
from bayescycle.mixture.bayes import pointwise as pointwise_module
from bayescycle.mixture.bayes.draws import relabel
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


def likelihood_and_gradients(model, point, fast=False):
    """Evaluate the observed variable's log density and its gradient, with no sample effects."""
    plain = pm.model.transform.conditioning.remove_value_transforms(model)
    pointwise = plain.logp(plain.observed_RVs, sum=False)[0]
    pointwise = take_shortcuts([pointwise])[0] if fast else pointwise
    outputs = [pointwise, *pytensor.grad(pointwise.sum(), plain.value_vars)]
    function = pytensor.function(plain.value_vars, outputs, mode=uncompiled_mode())
    pointwise, *gradients = function(**plain.initial_point() | point)
    return pointwise, dict(zip((v.name for v in plain.value_vars), gradients, strict=True))


@pytest.mark.parametrize(
    ("model", "missing", "with_covariates", "replicates"),
    [
        (bc.EnvironmentMixture.paper(4), 0.0, False, 1),
        (bc.EnvironmentMixture.paper(3, covariance="spherical"), 0.0, False, 1),
        (bc.EnvironmentMixture.paper(1), 0.1, True, 1),
        (bc.EnvironmentMixture(3, "per-time", "ar1:time", noise="student-t"), 0.2, True, 1),
        (bc.EnvironmentMixture(3, "legendre:2", "spherical", spread="own"), 0.0, False, 3),
        (bc.EnvironmentMixture(3, "per-time", "spherical", noise="student-t"), 0.2, False, 1),
        (bc.EnvironmentMixture(3, "per-time", "spherical", relative_to="start"), 0.0, False, 2),
    ],
)
def test_the_pymc_model_has_the_same_likelihood_and_optimum(
    model, missing, with_covariates, replicates, monkeypatch
):
    monkeypatch.setattr(rules, "ANCHORS", 0)  # A fit has none; they have a test of their own.
    data = simulate_vein_grafts(300, baseline=0, missing=missing, replicates=replicates).data
    table = pd.DataFrame({"x": np.sin(np.arange(300))}, data.genes) if with_covariates else None
    fit = model.fit(data, table)
    graph = fit.build()

    pointwise, gradients = likelihood_and_gradients(
        graph, free_values(fit.structure, fit.parameters)
    )
    np.testing.assert_allclose(
        pointwise, fit.estimate.e_step.pointwise[fit.observations.rows.argsort()]
    )
    assert np.abs(gradients["coefficient"]).max() < 0.1

    away = fit.parameters.with_vector(fit.parameters.vector * 1.1)
    e_step = fit.estimate.e_step.likelihood(away)
    expected = away.with_vector(gradient(e_step))
    for fast in (False, True):
        point = free_values(fit.structure, away)
        pointwise, gradients = likelihood_and_gradients(graph, point, fast)
        assert pointwise.sum() == pytest.approx(e_step.log_likelihood)
        np.testing.assert_allclose(gradients["coefficient"], expected.coefficients, atol=1e-6)
        in_log_scale = gradients["noise_scale"] * point["noise_scale"]
        assert in_log_scale == pytest.approx(expected.covariance[0], abs=1e-3)
        np.testing.assert_allclose(gradients.get("pattern", []), expected.covariance[1:], atol=1e-3)


@pytest.fixture(scope="module")
def cut():
    """Waves of every phase, which can be cut equally well at any angle."""
    rng, times = np.random.default_rng(0), np.arange(8.0)
    waves = np.cos(times * np.pi / 4 + rng.uniform(0, 2 * np.pi, (300, 1)))
    values = waves * rng.uniform(0.5, 2, (300, 1)) + 0.4 * rng.normal(size=waves.shape)
    model = bc.EnvironmentMixture(6, "per-time", "spherical", noise="gaussian", spread="shared")
    return model.fit(bc.TimeCourse.from_arrays(values, times))


def test_the_surest_genes_are_held_in_their_clusters(cut):
    assert bc.EnvironmentMixture.paper(2).fit(cut.data).anchors.empty
    assert cut.anchors.tolist() == np.repeat(range(1, 7), 5).tolist()
    for cluster, genes in cut.anchors.groupby(cut.anchors):
        doubts = cut.probabilities.drop(columns=cluster).sum(axis=1)
        assert set(genes.index) == set(doubts.nsmallest(5).index)

    # With the curves passed on to the next cluster, only the anchors can tell.
    model, point = cut.build(), free_values(cut.structure, cut.parameters)
    point["coefficient"] = np.roll(point["coefficient"], 1, axis=0)
    contrasts = linalg.null_space(np.ones((1, 8)))
    means = point["coefficient"] @ cut.structure.linear_basis.T
    errors = (cut.data.values[:, None] - means) @ contrasts
    joint = stats.norm.logpdf(errors, scale=point["noise_scale"]).sum(axis=-1)
    joint += np.log(point["proportion"])
    expected, held = (
        special.logsumexp(joint, axis=1),
        pd.Index(cut.data.genes).get_indexer(cut.anchors.index),
    )
    expected[held] = joint[held, cut.anchors.to_numpy() - 1]
    for fast in (False, True):
        pointwise, gradients = likelihood_and_gradients(model, point, fast)
        assert pointwise.sum() == pytest.approx(expected.sum())
        assert np.isfinite(gradients["coefficient"]).all()
    np.testing.assert_allclose(likelihood_and_gradients(model, point)[0], expected)

    start = model.initial_point()
    assert log_density(model, "jax")(*start.values())[0] == pytest.approx(
        model.compile_logp(mode=uncompiled_mode())(start)
    )


@pytest.mark.filterwarnings("ignore::bayescycle.inference.verdict.ConvergenceWarning")
def test_the_pointwise_likelihood_counts_the_anchors(cut, uncompiled_sampler):
    model, drawn = cut.build(), cut.sample(draws=10, tune=10, chains=1).idata.posterior.to_dataset()
    # Flatter curves leave every gene's cluster in doubt.
    drawn = drawn[[x.name for x in model.free_RVs]].assign(coefficient=drawn["coefficient"] / 5)
    idata = cut.from_trace(xr.DataTree.from_dict({"posterior": drawn})).idata
    options = {"progressbar": False, "compile_kwargs": {"mode": uncompiled_mode()}}
    theirs = pm.compute_log_likelihood(idata, model=model, extend_inferencedata=False, **options)
    np.testing.assert_allclose(theirs["expression"], idata.log_likelihood["expression"], atol=1e-4)


def test_the_model_starts_at_the_fit_and_can_simulate():
    fit = bc.EnvironmentMixture.paper(3).fit(simulate_vein_grafts(2000, baseline=0).data)
    model, point = fit.build(), free_values(fit.structure, fit.parameters)
    start = make_initial_point_fn(model=model, return_transformed=False)(0)
    drawn = pm.draw(pm.do(model, point)["expression"], random_seed=0, mode=uncompiled_mode())
    for name, value in point.items():
        np.testing.assert_allclose(start[name], value)
    assert "proportion ~ Dirichlet" in model.str_repr()
    np.testing.assert_allclose(drawn.mean(axis=0), fit.data.values.mean(axis=0), atol=0.08)
    np.testing.assert_allclose(drawn.std(axis=0), fit.data.values.std(axis=0), rtol=0.25)


def test_jax_gives_the_density_that_the_model_has():
    data = simulate_vein_grafts(200, missing=0.05, replicates=2).data
    model = bc.EnvironmentMixture(2, "legendre:2", "ar1", noise="student-t").build(data)
    point = {name: value + 0.3 for name, value in model.initial_point().items()}
    found = log_density(model, "jax")(*point.values())[0]
    assert found == pytest.approx(model.compile_logp(mode=uncompiled_mode())(point))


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


def test_sample_effects_widen_the_bands_and_are_terms_of_the_model(posterior):
    cells = posterior.fit.structure.design.cells
    curves, of_samples = (posterior.curve_draws(cells, flag) for flag in (True, False))
    assert (curves.std(axis=0)[0] > 1.3 * of_samples.std(axis=0)[0]).all()
    model, draws = posterior.fit.build(), posterior.idata.posterior
    in_graph = evaluate(model, draws, {name: model[name] for name in ("curve", "mean")})
    np.testing.assert_allclose(in_graph["curve"], draws["curve"], atol=1e-12)
    np.testing.assert_allclose(in_graph["curve"].reshape(curves.shape), curves, atol=1e-12)
    np.testing.assert_allclose(in_graph["mean"][..., ::2].reshape(curves.shape), of_samples)


def test_pymc_and_arviz_take_the_draws(posterior):
    model, few = (
        posterior.fit.build(),
        posterior.idata.isel(draw=slice(0, 25), missing_dims="ignore"),
    )
    ours = few.log_likelihood["expression"].to_numpy()
    options = {"model": model, "progressbar": False, "compile_kwargs": {"mode": uncompiled_mode()}}
    theirs = pm.compute_log_likelihood(few, extend_inferencedata=False, **options)
    np.testing.assert_allclose(theirs["expression"], ours, atol=1e-4)
    new = pm.sample_posterior_predictive(few, random_seed=0, **options).posterior_predictive
    cells = posterior.fit.structure.design.membership
    predicted = new["expression"].mean(["chain", "draw", "gene"]).to_numpy() @ cells
    observed = few.observed_data["expression"].mean("gene").to_numpy() @ cells
    assert np.corrcoef(predicted, observed)[0, 1] > 0.99
    assert az.psense_summary(posterior.idata, var_names=["proportion"])["prior"].max() < 0.1


def test_a_users_trace_gets_the_same_tables(posterior):
    model = posterior.fit.build()
    free = posterior.idata.posterior.to_dataset()[[x.name for x in model.free_RVs]]
    adopted = posterior.fit.from_trace(xr.DataTree.from_dict({"posterior": free}))
    for table in ("genes", "clusters", "curves"):
        pd.testing.assert_frame_equal(getattr(adopted, table), getattr(posterior, table))
    assert adopted.verdict.r_hat == posterior.verdict.r_hat

    # An extension that moves the means is scored by its own means.
    mean = labelled(model, evaluate(model, free, {"mean": model["mean"]}))["mean"]
    moved = free.assign(mean=mean + 0.05 * np.sin(np.arange(mean.sizes["assay"])))
    extended = posterior.fit.from_trace(xr.DataTree.from_dict({"posterior": moved}))
    assert bc.compare({"moved": extended, "ours": posterior}).loc["moved", "elpd_diff"] < -50


def test_checks_pass_for_the_right_model_and_warn_of_a_wrong_one(posterior, uncompiled_sampler):
    assert not [note for note in posterior.misfits if "prior" in note or "typical" in note]
    priors = {"noise_scale": bc.Prior("Weibull", alpha=10, beta=10)}
    data = simulate_vein_grafts(500, correlation=0.9, noise=0.3).data
    model = bc.EnvironmentMixture(8, "per-time", "spherical", noise="gaussian", priors=priors)
    with pytest.warns(ConvergenceWarning):
        wrong = model.sample(data, draws=20, tune=20, chains=1)
    assert "prior predictive check fails for noise scale" in " ".join(wrong.notes)
    assert "fails for the correlation of neighbouring times" in repr(wrong)
    assert wrong.predictive_check().set_index("statistic").loc["serial_correlation", "p_value"] == 0


def test_loo_leaves_out_genes(posterior):
    pointwise = posterior.idata.log_likelihood["expression"]
    assert pointwise["gene"].to_numpy().tolist() == posterior.fit.data.genes.tolist()
    score = az.loo(posterior.idata)
    assert score.elpd == pytest.approx(-posterior.fit.aic / 2, abs=25)
    assert len(az.summary(posterior.idata, var_names=["proportion"])) == 8


def test_switched_labels_are_put_back(posterior):
    estimate, original = posterior.fit.estimate, posterior.idata.posterior.to_dataset()
    switched, shift = original.copy(deep=True), original["sample_shift"].to_numpy()
    switched["coefficient"] += shift
    for name in ("proportion", "coefficient"):
        draws = switched[name].to_numpy()
        draws[1] = draws[1][:, ::-1]
        draws[2, 50:] = np.roll(draws[2, 50:], 3, axis=1)
    switched["coefficient"] -= shift
    assert relabel(estimate, switched)
    for name in ("proportion", "coefficient"):
        np.testing.assert_allclose(switched[name], original[name], atol=1e-12)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")  # its limit falls with the draws
def test_pointwise_values_are_thinned_to_bound_memory(posterior, monkeypatch):
    monkeypatch.setattr(pointwise_module, "_MOST_POINTWISE", 700 * 500)
    tree = posterior.fit.from_trace(posterior.idata).idata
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
