from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import bayescycle as bc
from bayescycle.data.design import Design
from bayescycle.mixture.hypotheses.patterns import count_patterns
from bayescycle.mixture.hypotheses.permutation import compare_within_times

TIMES = np.array([0, 1, 2, 4, 8.0])
PULSE, RAMP = np.array([0, 1, 0.6, 0.2, 0]), TIMES / 8
# By cluster, largest first, then by environment.
CURVES = 2 * np.array(
    [[PULSE, PULSE, PULSE], [PULSE, PULSE, -PULSE], [RAMP, RAMP, RAMP], [-PULSE, 2 * RAMP, -RAMP]]
)


def simulate(replicates=2, environments="abc", curves=CURVES, sample_noise=0.03, seed=0):
    rng = np.random.default_rng(seed)
    environment, time, _ = np.indices((len(environments), 5, replicates)).reshape(3, -1)
    environment = np.array(["abc".index(name) for name in environments])[environment]
    means = curves[:, environment, time] + sample_noise * rng.normal(size=(len(curves), len(time)))
    values = np.repeat(means, [400, 300, 200, 100][: len(curves)], axis=0)
    values += 0.3 * rng.normal(size=values.shape)
    names = np.array(list("abc"))[environment]
    return bc.TimeCourse.from_arrays(values, TIMES[time], environments=names)


def model(clusters=4, mean="per-time", **options):
    return bc.EnvironmentMixture(clusters, mean, "spherical", noise="gaussian", **options)


def called(table):
    return table["q_value"] <= 0.01


@pytest.fixture(scope="module")
def fit():
    return model().fit(simulate())


def test_the_table_has_a_row_for_each_hypothesis(fit):
    assert list(fit.tests.columns[:10]) == [
        *("test", "cluster", "other_cluster", "environment", "other_environment"),
        *("effect", "statistic", "p_value", "q_value", "method"),
    ]
    counts = fit.tests["test"].value_counts().to_dict()
    assert counts == {
        "environment": 4 + 3 * 4,
        "interaction": 4 + 3 * 4,
        "same_curve": 3 * 6,
        "related_curve": 3 * 6,
    }
    assert not fit.tests.duplicated(list(fit.tests.columns[:5])).any()
    assert fit.tests["p_value"].between(0, 1).all()


def test_environments_overall_and_in_named_pairs(fit):
    assert called(fit.test_environment()).tolist() == [False, True, False, True]
    pair = fit.test_environment([("b", "a")])
    assert called(pair).tolist() == [False, False, False, True]
    truth = np.sqrt(((CURVES[:, 0] - CURVES[:, 1]) ** 2).mean(axis=1))
    np.testing.assert_allclose(pair["effect"], truth, atol=0.06)


def test_patterns_and_relations_follow_the_truth(fit):
    assert fit.patterns(0.01)["groups"].tolist() == ["1+2, 3, 4", "1+2, 3, 4", "1, 2, 3, 4"]
    assert fit.patterns(0.01)["patterns"].tolist() == [3, 3, 4]
    table = fit.test_related_curve("c")
    related = table.loc[~called(table), ["cluster", "other_cluster"]]
    assert related.to_numpy().tolist() == [[1, 2], [3, 4]]


def test_the_three_relations_differ():
    curves = np.array([PULSE + 1, PULSE + 3, 3 * PULSE + 3, 4 - 2 * PULSE])[:, None]
    kept = model(level="keep").fit(simulate(environments="a", curves=curves))
    for relation, alike in (("shift", [2]), ("multiple", [3]), ("linear", [2, 3, 4])):
        table = kept.test_related_curve(relation=relation).query("cluster == 1")
        assert table.loc[~called(table), "other_cluster"].tolist() == alike
    assert kept.test_environment().empty
    assert kept.differences().empty


def test_difference_curves_cover_the_truth(fit):
    table = fit.differences()
    truth = np.array([CURVES[:, b] - CURVES[:, a] for a, b in combinations(range(3), 2)]).ravel()
    assert ((table["lower"] < truth) & (truth < table["upper"])).mean() > 0.88
    assert (table["upper"] - table["lower"]).max() < 0.25
    assert fit.differences([("a", "c")], times=40)["time"].nunique() == 41


def test_the_likelihood_ratio_is_that_of_a_dense_constrained_fit():
    curves = np.array([[PULSE, 0.9 * PULSE], [RAMP, RAMP - PULSE / 2]])
    data = simulate(1, "ab", curves, sample_noise=0)
    published = model(2, level="keep", published=True).fit(data)

    def deviance(point, means):
        parts = [
            stats.norm.logpdf(data.values, m, np.exp(point[0])).sum(1) for m in means(point[2:])
        ]
        return -2 * np.logaddexp(parts[0], parts[1] + point[1]).sum() + 1400 * np.logaddexp(
            0, point[1]
        )

    def ratio(means, start):
        best = optimize.minimize(deviance, np.r_[np.log(0.3), 0, start], (means,), "L-BFGS-B")
        return best.fun + 2 * published.log_likelihood

    expected = ratio(lambda u: [np.tile(u[:5], 2), u[5:]], curves.ravel()[5:])
    row = published.test_environment(clusters=[1]).iloc[0]
    assert (row["method"], row["df"]) == ("likelihood-ratio", 5)
    assert row["statistic"] == pytest.approx(expected, rel=2e-3)
    assert row["p_value"] == pytest.approx(stats.chi2.sf(row["statistic"], 5))

    expected = ratio(
        lambda u: [u[:10], np.r_[u[10:15], u[15] + u[16] * u[5:10]]],
        np.r_[curves.ravel()[:15], 0.5, -1],
    )
    assert published.test_related_curve("b")["statistic"][0] == pytest.approx(expected, rel=1e-2)


def test_a_false_hypothesis_cannot_escape_to_another_cluster():
    curves = np.array([[0 * RAMP, 0 * RAMP], [0.6 * RAMP, -0.6 * RAMP], [3 * PULSE, 3 * PULSE]])
    published = model(3, level="keep", published=True).fit(simulate(1, "ab", curves, 0))
    assert published.test_environment(clusters=[2])["statistic"][0] > 100


@pytest.mark.parametrize("mean", ["legendre:2", "logistic"])
def test_wald_ratio_and_bootstrap_agree_where_the_model_is_true(mean):
    step = 2 / (1 + np.exp(3 - 1.2 * TIMES)) if mean == "logistic" else 2 * RAMP**2
    result = model(2, mean).fit(simulate(1, "ab", np.array([[step, step], [-step, step]]), 0))
    for test, row in (
        (result.test_environment, 0),
        (result.test_same_curve, 1),
        (result.test_related_curve, 0),
    ):
        wald, ratio = (test(method=method).iloc[row] for method in ("wald", "likelihood-ratio"))
        assert wald["statistic"] == pytest.approx(ratio["statistic"], rel=0.25, abs=0.05)
    ratio = result.test_environment(method="likelihood-ratio")
    bootstrap = result.test_environment(method="bootstrap", resamples=49)
    assert bootstrap["p_value"][0] == pytest.approx(ratio["p_value"][0], abs=0.2)
    assert bootstrap["p_value"][1] == 1 / 50


def test_the_permutation_test_matches_a_full_enumeration():
    design = Design(np.tile([0, 1, 2, 3.0], 3), np.repeat(["a", "b", "b"], 4))
    values = np.random.default_rng(0).normal(size=(3, 3, 4)) + np.array([[1.5], [0], [0]])
    squares = (values - values.mean(axis=1, keepdims=True)) ** 2
    every = np.array([squares[:, pick, range(4)].sum(1) for pick in product(range(3), repeat=4)])
    found = compare_within_times(values.reshape(3, 12), design, (0, 1), shift=False, seed=0)
    np.testing.assert_allclose(found, (every >= every[0]).mean(axis=0), atol=0.025)


def test_a_difference_at_one_time_is_found_with_two_replicates():
    curves = np.array([[RAMP, RAMP + np.eye(5)[4]], [-2 * RAMP, -2 * RAMP]])
    assert called(model(2).fit(simulate(2, "ab", curves)).test_environment()).tolist() == [1, 0]


def test_without_replicates_there_are_effects_but_no_p_values():
    thin = model().fit(simulate(replicates=1))
    assert thin.tests["p_value"].isna().all()
    assert thin.tests["effect"].notna().all()
    assert thin.tests["note"].str.contains("too few replicates").all()
    assert thin.patterns()["patterns"].isna().all()
    assert thin.patterns(tests=thin.all_tests("wald"))["patterns"].notna().all()


def test_unequal_grids_and_gaps():
    data = simulate()
    dropped = ((data.environments == "a") & (data.times == 1)) | (
        (data.environments == "b") & (data.times == 8) & (data.replicates == "2")
    )
    data = data.take_samples(~dropped)
    gaps = np.random.default_rng(0).random(data.values.shape) < 0.1
    times = np.where(data.environments == "c", data.times + 20, data.times)
    result = model().fit(replace(data, values=np.where(gaps, np.nan, data.values), times=times))
    table = result.test_environment("all").set_index(["environment", "other_environment"])
    assert called(table.loc["a", "b"]).tolist() == [False, False, False, True]
    assert table.loc["a", "c"]["note"].str.contains("do not overlap").all()
    assert result.patterns(0.01)["patterns"].tolist() == [3, 3, 4]


def test_neither_order_nor_unit_matters(fit):
    data, rng = fit.data, np.random.default_rng(0)
    rows, columns = rng.permutation(len(data.genes)), rng.permutation(len(data.times))
    other = bc.TimeCourse.from_arrays(
        data.values[np.ix_(rows, columns)],
        60 * data.times[columns],
        environments=data.environments[columns],
        replicates=data.replicates[columns],
    )
    pd.testing.assert_frame_equal(model().fit(other).tests, fit.tests, rtol=1e-4)


def test_a_pattern_holds_only_clusters_that_are_all_alike():
    pairs = {"cluster": [1, 1, 2], "other_cluster": [2, 3, 3], "effect": [0.2, 0.3, 0.1]}
    chain = pd.DataFrame(pairs).assign(environment="a", q_value=[0.5, 0.01, 0.5])
    assert count_patterns(chain, ("a",), 3, 0.05)["groups"][0] == "1, 2+3"


def test_one_cluster_has_no_pairs():
    single = model(1).fit(simulate())
    assert set(single.tests["test"]) == {"environment", "interaction"}
    assert single.patterns()["patterns"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.test_environment([("a", "z")]), "no environment 'z'.*a, b, c"),
        (lambda fit: fit.test_environment(("a", "b")), "list of pairs"),
        (lambda fit: fit.test_environment(method="anova"), "one of samples"),
        (lambda fit: fit.test_environment(method="bootstrap", resamples=3), "19 to 1,000,000"),
        (lambda fit: fit.patterns(tests=fit.test_same_curve("a")), "0 same_curve tests in 'b'"),
        (lambda fit: fit.test_same_curve(clusters=[0, 1]), "from 1 to 4"),
        (lambda fit: fit.test_related_curve(relation="multiple"), "level='keep'"),
    ],
)
def test_bad_options_get_the_remedy(fit, call, message):
    with pytest.raises(bc.InputError, match=message):
        call(fit)


def test_the_posterior_forms_agree_with_the_fit():
    posterior = model().sample(simulate())
    table = posterior.test_environment([("a", "b")], size=0.25)
    assert table["probability"].round(2).tolist() == [0, 0, 0, 1]
    assert called(table).tolist() == [False, False, False, True]
    near = posterior.test_environment([("a", "b")], size=table["effect"][3], clusters=[4])
    assert near["probability"][0] == pytest.approx(0.5, abs=0.01)
    same = posterior.test_same_curve("a", size=0.25)
    assert (same["probability"] > 0.5).tolist() == [False, *[True] * 5]
    assert (posterior.test_related_curve("c", size=0.15)["probability"] < 0.5).sum() == 2
    assert posterior.all_tests(0.25).iloc[:, :5].equals(posterior.fit.tests.iloc[:, :5])
    credible, confidence = posterior.differences(), posterior.fit.differences()
    pd.testing.assert_frame_equal(credible, confidence, atol=0.04, rtol=0)
