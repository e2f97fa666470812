"""What the mixture finds, against simulated truth."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import bayescycle as bc
from bayescycle.mixture.selection.separation import adjusted_rand
from bayescycle.studies.vein_grafts import simulate_paper_study, simulate_vein_grafts

TIMES = np.arange(10.0)


def course(values):
    return bc.TimeCourse.from_arrays(values, TIMES)


def waves(phases, sizes=1.0):
    return np.reshape(sizes, (-1, 1)) * np.cos(TIMES * 0.7 + np.reshape(phases, (-1, 1)))


@pytest.fixture(scope="module")
def continuum():
    rng = np.random.default_rng(0)
    signal = waves(rng.uniform(0, 2 * np.pi, 3000), rng.exponential(0.7, 3000))
    return course(signal + rng.normal(0, 0.2, signal.shape))


@pytest.mark.parametrize("seed", range(3))
def test_bic_recovers_the_papers_simulation(seed):
    truth = simulate_paper_study(seed)
    fit = bc.EnvironmentMixture.paper().fit(truth.data)
    assert (len(fit.clusters), fit.structure.mean) == (8, bc.Legendre(3))
    assert fit.finding.distinct
    assert set(fit.selection["mean"]) == {"legendre:1", "legendre:2", "legendre:3"}

    curves = {name: fit.curves[name].to_numpy().reshape(8, -1) for name in ("estimate", "se")}
    match = np.linalg.norm(curves["estimate"][:, None] - truth.means, axis=-1).argmin(axis=1)
    assert sorted(match) == list(range(8))
    assert (np.abs(curves["estimate"] - truth.means[match]) < 4 * curves["se"]).all()
    errors = fit.clusters["proportion"] - truth.proportions[match]
    assert (errors.abs() < 4 * fit.clusters["se"]).all()
    assert errors.abs().max() < 0.03


def test_bic_does_not_take_more_order_than_there_is():
    truth = simulate_vein_grafts(3000, baseline=0)
    assert bc.EnvironmentMixture.paper(8, range(1, 6)).fit(truth.data).structure.mean.order == 3


def test_no_options_find_the_eight_clusters_under_random_baselines():
    truth = simulate_vein_grafts(seed=11)
    fit = bc.EnvironmentMixture().fit(truth.data)
    best = adjusted_rand_score(truth.labels, truth.best_labels())
    assert (fit.finding.kind, len(fit.clusters)) == ("groups", 8)
    assert (fit.structure.mean, fit.structure.covariance) == (bc.Legendre(3), bc.AR1())
    assert adjusted_rand_score(truth.labels, fit.genes["cluster"]) > 0.98 * best
    assert fit.clusters["proportion"].is_monotonic_decreasing
    assert fit.selection["chosen"].sum() == 1
    assert fit.notes == () or "replicates" in fit.notes[0]


@pytest.mark.parametrize("correlation", [0.0, 0.7])
def test_one_gaussian_is_one_cluster(correlation):
    matrix = correlation ** np.abs(TIMES[:, None] - TIMES) + 4
    values = np.random.default_rng(0).multivariate_normal(np.sin(TIMES), matrix, 4000)
    fit = bc.EnvironmentMixture().fit(course(values))
    assert (fit.finding.kind, len(fit.clusters)) == ("none", 1)
    assert str(fit.finding).startswith("No distinct groups")


@pytest.mark.parametrize("clusters", [None, 8])
def test_groups_are_found_under_noise_of_no_simple_family(clusters):
    truth = simulate_vein_grafts(8000, seed=11)
    extra = np.random.default_rng(0).normal(size=truth.data.values.shape)
    data = replace(truth.data, values=truth.data.values + extra * np.tile([0.2, 0], 7))
    fit = bc.EnvironmentMixture(clusters).fit(data)
    told = bc.EnvironmentMixture(8, covariance="unstructured").fit(data)
    assert fit.finding.kind == ("given" if clusters else "groups")
    found, best = (adjusted_rand_score(truth.labels, f.genes["cluster"]) for f in (fit, told))
    assert found > 0.95 * best > 0.6


def test_what_a_sample_adds_to_every_gene_is_not_variation_between_genes():
    data = simulate_vein_grafts(2000, replicates=2).data
    moved = replace(data, values=data.values + np.random.default_rng(0).normal(0, 0.3, 28))
    model = bc.EnvironmentMixture(8, "legendre:3", "spherical")
    shares = [model.fit(d).selection.query("chosen")["explained"].item() for d in (data, moved)]
    assert shares[1] == pytest.approx(shares[0], abs=0.03)


def test_a_continuum_is_cut_and_called_one(continuum):
    fit = bc.EnvironmentMixture().fit(continuum)
    assert fit.finding.kind == "continuum"
    assert "No distinct groups" in str(fit.finding)
    assert "1%" in str(fit.finding)
    assert 6 <= len(fit.clusters) <= 20
    assert not fit.clusters["separated"].any()


def test_the_edge_of_a_grid_is_not_a_finding(continuum):
    for model in (bc.EnvironmentMixture.paper(range(2, 5)), bc.EnvironmentMixture(range(2, 5))):
        finding = model.fit(continuum).finding
        assert not finding.distinct
        assert "tried" in str(finding)


def test_groups_whose_genes_differ_in_size_are_still_groups():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=3000)
    signal = waves(labels * np.pi / 2, rng.uniform(0.8, 1.6, 3000))
    fit = bc.EnvironmentMixture().fit(course(signal + rng.normal(0, 0.2, signal.shape)))
    assert fit.finding.distinct
    assert adjusted_rand_score(labels, fit.genes["cluster"]) > 0.99


def test_many_groups_and_a_rare_one_are_all_found():
    rng = np.random.default_rng(0)
    labels = np.append(rng.integers(17, size=5000), [17] * 15)
    values = rng.normal(0, 1.5, (18, 10))[labels] + rng.normal(0, 0.4, (len(labels), 10))
    fit = bc.EnvironmentMixture().fit(course(values))
    assert (fit.finding.kind, len(fit.clusters)) == ("groups", 18)
    assert fit.clusters["genes"].iloc[-1] == 15


def test_size_counts_unless_the_scale_is_shape():
    rng = np.random.default_rng(0)
    phase, size = rng.integers(2, size=(2, 600))
    data = course(waves(2 * phase, 1 + 2 * size) + rng.normal(0, 0.2, (600, 10)))
    plain, shape = (
        bc.EnvironmentMixture(4).fit(data),
        bc.EnvironmentMixture(2, scale="shape").fit(data),
    )
    assert adjusted_rand_score(2 * phase + size, plain.genes["cluster"]) == 1
    assert adjusted_rand_score(phase, shape.genes["cluster"]) == 1


def test_the_criterion_is_the_users_choice():
    data = simulate_vein_grafts(3000, noise=0.6, baseline=0).data
    for criterion in ("aic", "icl"):
        fit = bc.EnvironmentMixture.paper(range(1, 10), criterion=criterion).fit(data)
        rivals = fit.selection.query("purpose == 'groups'")
        assert getattr(fit, criterion) == pytest.approx(rivals[criterion].min(), abs=5)


def test_the_weighted_rand_index_is_that_of_repeated_genes():
    first, second, weights = np.random.default_rng(0).integers(1, 4, (3, 60))
    expected = adjusted_rand_score(first.repeat(weights), second.repeat(weights))
    assert adjusted_rand(first, second, weights) == pytest.approx(expected)


@pytest.mark.parametrize("noise", [0.2, 0.4, 0.7])
def test_a_ring_that_bic_can_tile_is_no_set_of_groups(noise):
    rng = np.random.default_rng(0)
    signal = waves(rng.uniform(0, 2 * np.pi, 1500))
    fit = bc.EnvironmentMixture().fit(course(signal + rng.normal(0, noise, signal.shape)))
    assert fit.finding.kind == "continuum"


def test_bic_falls_at_every_step_to_the_true_number():
    data = simulate_vein_grafts(3000, seed=4).data
    fits = [bc.EnvironmentMixture(clusters).fit(data) for clusters in range(1, 9)]
    assert (np.diff([fit.bic for fit in fits]) < 0).all()
    assert {(fit.structure.covariance, fit.finding.kind) for fit in fits} == {(bc.AR1(), "given")}


@pytest.mark.parametrize("replicates", [1, 3])
@pytest.mark.parametrize("noise", ["uneven", "spiky", "counts"])
def test_noise_alone_is_one_cluster(noise, replicates):
    rng, times = np.random.default_rng(0), TIMES.repeat(replicates)
    size = (2000, len(times))
    means = rng.lognormal(4, 1.5, (2000, 1)) * rng.uniform(0.5, 2, len(times))
    values = {
        "uneven": rng.normal(size=size)
        * rng.lognormal(0, 0.5, (2000, 1))
        * rng.lognormal(0, 0.3, len(times)),
        "spiky": rng.standard_t(3, size),
        "counts": rng.negative_binomial(20, 20 / (20 + means)),
    }[noise]
    data = bc.TimeCourse.from_arrays(
        values, times, transform="counts" if noise == "counts" else "none"
    )
    fit = bc.EnvironmentMixture().fit(data)
    assert (fit.finding.kind, len(fit.clusters)) == ("none", 1)


def test_tight_and_diffuse_groups_get_their_own_spreads():
    rng, spreads = np.random.default_rng(0), np.array([0.1, 0.3, 0.9])
    labels = np.repeat(range(3), [900, 600, 300])
    values = (
        rng.normal(0, 1.2, (3, 10))[labels] + rng.normal(size=(1800, 10)) * spreads[labels, None]
    )
    fit = bc.EnvironmentMixture().fit(course(values))
    assert (fit.finding.kind, len(fit.clusters)) == ("groups", 3)
    found = fit.summary()["estimate"].filter(like="spread")
    np.testing.assert_allclose(found, spreads / 0.3, rtol=0.08)


@pytest.mark.parametrize("replicates", [1, 2])
def test_stability_tells_groups_from_pieces_of_noise(replicates):
    rng, times = np.random.default_rng(0), TIMES.repeat(replicates)
    noise = rng.normal(0, 0.4, (2000, len(times)))
    signal = waves(rng.integers(4, size=2000) * np.pi / 2).repeat(replicates, axis=1)
    model = bc.EnvironmentMixture(4, covariance="spherical", noise="student-t")
    groups, pieces = (
        model.fit(bc.TimeCourse.from_arrays(v, times)) for v in (signal + noise, noise)
    )
    assert groups.clusters["stability"].min() > 0.95
    assert pieces.clusters["stability"].max() < 0.1


def test_the_pieces_of_a_round_cloud_are_not_stable():
    rng = np.random.default_rng(0)
    axes = np.linalg.qr(np.c_[np.ones(10), rng.normal(size=(10, 3))]).Q[:, 1:]
    values = rng.normal(size=(1500, 3)) @ axes.T + rng.normal(0, 0.1, (1500, 10))
    assert bc.EnvironmentMixture(6).fit(course(values)).clusters["stability"].mean() < 0.7


def test_another_seed_gives_the_same_cut(continuum):
    first, second = (bc.EnvironmentMixture(8).fit(continuum, seed=seed) for seed in (0, 1))
    assert adjusted_rand_score(first.genes["cluster"], second.genes["cluster"]) > 0.9


def test_weak_responses_group_with_strong_ones_of_their_shape():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=900)
    values = waves(labels * 2.1, rng.lognormal(0, 0.8, 900)) + rng.normal(0, 0.1, (900, 10))
    fit = bc.EnvironmentMixture(3, scale="shape").fit(course(values))
    assert adjusted_rand_score(labels, fit.genes["cluster"]) > 0.97
