"""Batches, subjects, failed libraries and baselines, against simulated truth."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import bayescycle as bc

ENVIRONMENT, TIME, REPLICATE = np.indices((2, 5, 3)).reshape(3, -1)
BATCH = (REPLICATE + (TIME > 2) * ENVIRONMENT) % 3 == 0
RISE, PULSE = TIME / 2, 2.0 * (TIME == 2)
# Flat; a shared rise; the same rise at another level; and a pulse in one environment alone.
CURVES = np.array([0 * RISE, RISE, RISE + 1.5 * ENVIRONMENT, PULSE * ENVIRONMENT])
LABELS = np.repeat(range(4), [400, 300, 200, 100])


def course(values, keep=slice(None), transform="none", **columns):
    return bc.TimeCourse.from_arrays(
        values[:, keep],
        TIME[keep],
        environments=np.array(["a", "b"])[ENVIRONMENT[keep]],
        replicates=REPLICATE[keep],
        columns={name: column[keep] for name, column in columns.items()},
        transform=transform,
    )


def planted(seed=0):
    return CURVES[LABELS] + np.random.default_rng(seed).normal(0, 0.3, (1000, 30))


def continuum(rng, genes=1500):
    signal = rng.standard_t(6, (genes, 3)) @ [RISE, PULSE, PULSE * ENVIRONMENT] / 3
    return signal + rng.normal(0, 0.2, signal.shape) * rng.lognormal(0, 0.4, (genes, 1))


def agreement(first, second):
    return adjusted_rand_score(first.genes["cluster"], second.genes["cluster"])


@pytest.mark.parametrize("name", ["batch", "subject"])
def test_an_effect_that_the_design_can_separate_leaves_the_clusters(name):
    rng = np.random.default_rng(0)
    values, column = continuum(rng), BATCH if name == "batch" else REPLICATE
    moved = values + rng.normal(size=(len(values), 3))[:, column.astype(int)]
    model = bc.EnvironmentMixture(6)
    clean, adjusted = model.fit(course(values)), model.fit(course(moved, **{name: column}))
    assert agreement(clean, adjusted) > 0.9
    assert adjusted.profiles.var(axis=None) == pytest.approx(
        clean.profiles.var(axis=None), rel=0.05
    )
    if name == "batch":
        assert agreement(clean, model.fit(course(moved, batch=column), adjust="none")) < 0.7


def test_a_named_covariate_is_allowed_for_and_saved(tmp_path):
    rng = np.random.default_rng(0)
    quality = rng.normal(size=30)
    data = course(planted() + rng.normal(size=(1000, 1)) * quality, rin=quality)
    fit = bc.EnvironmentMixture().fit(data, adjust="rin")
    assert adjusted_rand_score(LABELS, fit.genes["cluster"]) > 0.99
    fit.save(tmp_path / "fit.nc")
    loaded = bc.load(tmp_path / "fit.nc")
    for table in ("genes", "clusters", "curves", "tests"):
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(fit, table))
    pd.testing.assert_frame_equal(loaded.predict(data.take(np.arange(9))), fit.genes[:9])
    with pytest.raises(bc.InputError, match="same observations"):
        bc.compare({"adjusted": fit, "plain": bc.EnvironmentMixture(4).fit(data)})


def test_a_failed_library_is_as_if_left_out_by_hand():
    rng = np.random.default_rng(0)
    depths = np.where(np.arange(30) == 7, 1e-3, rng.uniform(0.7, 1.4, 30))
    counts = rng.poisson(rng.lognormal(5, 1, (1000, 1)) * 2 ** planted() * depths)
    given = course(counts, transform="counts")
    fit = bc.EnvironmentMixture(4).fit(given)
    by_hand = bc.EnvironmentMixture(4).fit(course(counts, depths > 0.1, "counts"))
    pd.testing.assert_frame_equal(fit.curves, by_hand.curves)
    pd.testing.assert_series_equal(fit.predict(given)["probability"], fit.genes["probability"])
    assert len(bc.EnvironmentMixture.paper(2).fit(given).data.samples) == 30


def test_a_noisy_sample_counts_for_little():
    values = planted()
    values[:, 4] += np.random.default_rng(1).normal(0, 3, 1000) + 2 * (LABELS == 0)
    fit = bc.EnvironmentMixture(4, "per-time").fit(course(values))
    assert adjusted_rand_score(LABELS, fit.genes["cluster"]) > 0.99
    assert fit.curves.query("cluster == 1")["estimate"].abs().max() < 0.1


def test_a_small_strong_module_is_a_cluster_and_noisy_genes_are_not():
    rng = np.random.default_rng(0)
    values = continuum(rng, 3000)
    values[:12] += rng.uniform(3, 6, (12, 1)) * ENVIRONMENT * (TIME > 2)
    values[12:40] += rng.normal(0, 3, (28, 30))
    fit = bc.EnvironmentMixture().fit(course(values))
    module = fit.genes["cluster"] == fit.genes["cluster"][0]
    assert np.flatnonzero(module).tolist() == list(range(12))
    assert not fit.genes["outlier"][:12].any()
    assert fit.test_environment(clusters=[fit.genes["cluster"][0]])["p_value"].item() < 0.01
    assert fit.clusters["genes"].nsmallest(2).iloc[1] > 28


def test_the_response_can_be_tested_apart_from_a_constant():
    fit = bc.EnvironmentMixture(4).fit(course(planted()))
    assert (fit.test_environment()["q_value"] < 0.01).tolist() == [False, False, True, True]
    response = fit.test_environment(response_only=True)
    assert (response["q_value"] < 0.01).tolist() == [False, False, False, True]
    np.testing.assert_allclose(response["effect"], [0, 0, 0, 0.8], atol=0.05)


@pytest.mark.parametrize("mean", [None, "fourier:1"])
@pytest.mark.parametrize(
    ("relative_to", "merged", "zero", "differ"),
    [
        ("start", [0, 1, 1, 2], "time == 0", [2]),
        ("reference", [0, 0, 1, 2], "environment == 'a'", [1, 2]),
    ],
)
def test_genes_are_clustered_relative_to_the_start_or_the_reference(
    mean, relative_to, merged, zero, differ
):
    values = planted()
    values[np.random.default_rng(1).random(values.shape) < 0.03] = np.nan
    fit = bc.EnvironmentMixture(
        mean=mean, relative_to=relative_to, clusters=3 if mean else None
    ).fit(course(values))
    assert adjusted_rand_score(np.take(merged, LABELS), fit.genes["cluster"]) > (
        0.8 if mean else 0.98
    )
    np.testing.assert_allclose(fit.curves_at(20).query(zero)[["lower", "upper"]], 0, atol=1e-6)
    if not mean:
        called = fit.test_environment().query("q_value < 0.01")["cluster"]
        assert set(called) == {
            fit.genes["cluster"][np.take(merged, LABELS) == j].mode()[0] for j in differ
        }
        pulse = fit.curves.query("cluster == 3 and environment == 'b'")["estimate"]
        np.testing.assert_allclose(pulse, [0, 0, 2, 0, 0], atol=0.1)


def test_a_baseline_that_leaves_nothing_is_refused():
    with pytest.raises(bc.InputError, match="no second environment"):
        bc.EnvironmentMixture(relative_to="reference").fit(course(planted(), ENVIRONMENT == 0))
    with pytest.raises(bc.InputError, match="level='keep'"):
        bc.EnvironmentMixture.paper(relative_to="start")


def test_a_control_at_time_zero_starts_both_arms():
    keep = (TIME > 0) | (ENVIRONMENT == 0)
    names = np.where(TIME == 0, "control", np.array(["sham", "wound"])[ENVIRONMENT])
    data = bc.TimeCourse.from_arrays(planted()[:, keep], TIME[keep], environments=names[keep])
    fit = bc.EnvironmentMixture(4, "per-time", relative_to="start").fit(data)
    tests = fit.tests.query("test == 'environment'")
    assert set(tests["environment"] + " " + tests["other_environment"]) == {"sham wound"}
    assert (tests["q_value"] < 0.01).tolist() == [False, False, True, True]
    risen = fit.curves.query("cluster == 3 and environment == 'wound'")["estimate"]
    np.testing.assert_allclose(risen, [2, 2.5, 3, 3.5], atol=0.1)


def test_environments_that_share_one_time_say_so():
    fit = bc.EnvironmentMixture(2).fit(course(planted(), (ENVIRONMENT == 1) | (TIME == 0)))
    assert set(fit.test_environment()["note"]) == {"no test: the environments share only time 0"}


@pytest.mark.study
@pytest.mark.parametrize("design", ["batch", "crossed", "nested"])
def test_cluster_tests_hold_their_level_in_a_design(length, design):
    """Each cluster has its own effect of every batch or subject, and the environments are alike."""
    column = {"batch": BATCH * 1, "crossed": REPLICATE, "nested": REPLICATE + 3 * ENVIRONMENT}[
        design
    ]
    run, rows = length(100, quick=20), []
    model = bc.EnvironmentMixture(4, "per-time", "spherical", noise="gaussian")
    for seed in range(run.repeats):
        rng = np.random.default_rng(seed)
        means = np.array([0 * RISE, RISE, -RISE, PULSE]) + rng.normal(0, 0.3, (4, 6))[:, column]
        means += rng.normal(0, 0.05, (4, 30))
        means[3] += 0.3 * PULSE * ENVIRONMENT
        values = means[LABELS] + rng.normal(0, 0.3, (1000, 6))[:, column]
        values += rng.normal(0, 0.3, values.shape)
        fit = model.fit(course(values, **{"batch" if design == "batch" else "subject": column}))
        rows.append([fit.test_environment(response_only=r)["p_value"] for r in (False, True)])
    called = np.array(rows) < 0.05
    level, power = called[..., :3].mean(axis=(0, 2)), called[..., 3].mean(axis=0)
    print(design, "level", level, "power", power)
    assert level.max() < 0.05 + 2 * np.sqrt(0.05 * 0.95 / (3 * run.repeats))
    assert power[1] > 0.9
