"""The tests of single genes against statsmodels, simulated truth and known genes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib import pyplot
from sklearn.metrics import adjusted_rand_score
from statsmodels.stats.anova import anova_lm

import bayescycle as bc
from bayescycle.studies.counts import simulate_counts


def course(means, replicates=3, noise=0.2, **times):
    """Genes with `means(environments, times)`, sampled at each environment's own times."""
    names = np.repeat([name for name, own in times.items() for _ in own], replicates)
    moments = np.repeat(np.hstack(list(times.values())), replicates).astype(float)
    truth = means(names, moments)
    values = truth + noise * np.random.default_rng(0).normal(size=truth.shape)
    return bc.TimeCourse.from_arrays(values, moments, environments=names)


def three_kinds(names, times):
    """100 genes rise in "drug" alone, 100 rise everywhere, and 800 are flat."""
    rise = 2 * times / (2 + times)
    return np.repeat([rise * (names == "drug"), rise, 0 * rise], [100, 100, 800], axis=0)


def assert_finds_the_three_kinds(found):
    genes = found.genes
    assert genes["differs"][:100].mean() > 0.9
    assert genes["differs"][100:].sum() <= 12
    assert genes["responds"][:200].mean() > 0.9
    assert genes["responds"][200:].sum() <= 20


def test_one_genes_tests_are_those_of_an_analysis_of_variance():
    rng = np.random.default_rng(0)
    grid = pd.MultiIndex.from_product([["wt", "ko"], ["a", "b", "c"], [0, 1, 2], [1, 2, 3]])
    sheet = grid.to_frame(index=False, name=["strain", "diet", "time", "replicate"]).iloc[2:]
    sheet = sheet.assign(sample=[f"s{i}" for i in sheet.index], batch=rng.choice(["x", "y"], 52))
    sheet["y"] = rng.normal(size=52)
    table = pd.DataFrame([sheet["y"].to_numpy()], ["gene"], sheet["sample"].to_numpy())
    data = bc.read(table, sheet.drop(columns="y"), environment_columns=["strain", "diet"])
    found = bc.find_differences(data)
    weights = found.sample_quality.set_index("sample")["weight"][sheet["sample"]].to_numpy()
    sheet["arm"] = sheet["strain"] + sheet["diet"]
    sheet["s"] = np.where(sheet["strain"] == "wt", 1, -1)
    sheet[["d1", "d2"]] = np.array([[1, 0], [0, 1], [-1, -1]])[pd.factorize(sheet["diet"])[0]]
    nulls = {
        "time": "arm",
        "environment": "C(time)",
        "interaction": "arm + C(time)",
        "strain": "C(time) * (d1 + d2 + s:d1 + s:d2)",
        "diet": "C(time) * (s + s:d1 + s:d2)",
        "strain:time": "C(time) * (d1 + d2 + s:d1 + s:d2) + s",
        "strain:diet": "C(time) * (s + d1 + d2)",
    }
    full = smf.wls("y ~ batch + arm * C(time)", sheet, weights=weights).fit()
    for test, null in nulls.items():
        expected = anova_lm(
            smf.wls(f"y ~ batch + {null}", sheet, weights=weights).fit(), full
        ).iloc[1]
        row = found.overall(test).iloc[0]
        assert row["statistic"] == pytest.approx(expected["F"], rel=1e-5), test
        assert row["p_value"] == pytest.approx(expected["Pr(>F)"], rel=1e-5), test
    pairs = found.tests.query("test == 'environment'")["other_environment"].dropna()
    assert tuple(pairs) == found.data.environment_names[1:]


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"batches": 3, "subjects": "crossed"},
        {"batches": 2, "subjects": "nested", "replicates": 4},
        {"environments": 4, "replicates": 2},
        {"replicates": 1, "times": range(10)},
    ],
)
def test_the_false_discovery_rate_holds_in_counts(design):
    runs = [simulate_counts(seed=seed, **design) for seed in range(12)]
    found = [bc.find_differences(run.data) for run in runs]
    for test, kind in {
        "time": "responds",
        "environment": "differs",
        "interaction": "interacts",
    }.items():
        called = np.array([each.overall(test)["q_value"] <= 0.05 for each in found])
        truth = np.array([getattr(run, kind) for run in runs])
        false_shares = (called & ~truth).sum(axis=1) / called.sum(axis=1).clip(1)
        assert false_shares.mean() <= 0.075, test
        # Sizes straddle the noise, so only some can be found; without replicates, few.
        assert called[truth].mean() > (0.05 if design.get("replicates") == 1 else 0.15), test


def test_shrunken_effects_beat_plain_means_and_leave_large_ones_whole():
    def means(names, times):
        return np.r_[[6.0], np.full(50, 0.5), np.zeros(949)][:, None] * (names == "ko")

    data = course(means, noise=0.4, wt=range(4), ko=range(4))
    effects = bc.find_differences(data).overall("environment")
    assert effects["effect"][0] == pytest.approx(6, abs=0.5)
    assert effects["rank"][0] == 1
    # The largest of four plain differences would be about 0.48.
    assert effects["effect"][51:].abs().mean() < 0.15


@pytest.mark.parametrize(
    ("replicates", "times"),
    [
        (3, {"control": [0, 1, 2, 4], "drug": [0, 1, 2, 4, 8]}),
        (3, {"control": [0, 1, 2, 4, 8], "drug": [0, 1.5, 3, 6, 9]}),
        (1, {"control": range(8), "drug": range(8)}),
        (3, {"untreated": [0], "sham": [4, 8], "drug": [4, 8]}),
    ],
)
def test_unequal_times_no_replicates_and_a_shared_start(replicates, times):
    assert_finds_the_three_kinds(bc.find_differences(course(three_kinds, replicates, **times)))


def test_a_gene_is_tested_on_the_times_that_it_has():
    data = course(three_kinds, control=[0, 1, 2, 4], drug=[0, 1, 2, 4])
    values = np.where(np.random.default_rng(1).random(data.values.shape) < 0.1, np.nan, data.values)
    values[::2, :3] = values[999, 12:] = np.nan
    found = bc.find_differences(replace(data, values=values + 20))
    assert_finds_the_three_kinds(found)
    assert found.tests["effect"].abs().max() < 2.5
    assert found.genes["differs"][999] is pd.NA


def test_few_times_without_replicates_give_effects_and_no_p_values():
    found = bc.find_differences(course(three_kinds, 1, 0.05, control=[0, 2, 8], drug=[0, 2, 8]))
    assert found.tests["p_value"].isna().all()
    assert found.genes[["responds", "differs", "difference_group"]].isna().all(axis=None)
    rows = found.overall("environment")
    assert rows["rank"][:100].max() == 100
    assert rows["effect"][:100].mean() == pytest.approx(1.6, abs=0.05)
    assert "could not be tested" in found.findings[0]


def test_a_gap_is_no_effect_even_without_replicates():
    data = course(three_kinds, 1, 0.05, control=[0, 2, 8], drug=[0, 2, 8])
    values = data.values + 10
    values[500, 4] = np.nan
    effects = bc.gene_tests(replace(data, values=values)).query("gene == 'gene501'")["effect"]
    assert (effects.abs() < 0.3).all()


def test_one_environment_is_tested_for_a_response_alone():
    found = bc.find_differences(course(three_kinds, drug=[0, 1, 4]))
    assert set(found.tests["test"]) == {"time"}
    assert found.genes["responds"][:200].all()
    with pytest.raises(bc.InputError, match="no groups"):
        found.plot_groups()


def test_environments_that_share_few_times_or_none_are_named():
    once = bc.find_differences(course(three_kinds, wt=[0], drug=[0, 1, 2]))
    assert "Only time 0 is shared" in once.notes[0]
    for replicates in (1, 3):
        apart = bc.find_differences(course(three_kinds, replicates, wt=range(6), drug=range(7, 13)))
        assert apart.genes["differs"].isna().all()
        assert "shares no time" in apart.notes[-1]


def test_the_control_is_the_reference_unless_another_is_named():
    data = course(three_kinds, drug=[0, 4], wt=[0, 4])
    usual, turned = (bc.gene_tests(data, reference=name).iloc[1000] for name in (None, "drug"))
    assert (usual["environment"], turned["environment"]) == ("wt", "drug")
    assert usual["effect"] == pytest.approx(-turned["effect"])
    assert usual["effect"] > 1


def test_groups_recover_planted_differences_and_when_they_begin():
    def means(names, times):
        shapes = [-3.0 * (times >= 1), 1.5 * (times >= 3), 1.0 * (times == 2), 0 * times]
        return np.repeat(shapes, [15, 100, 100, 785], axis=0) * (names == "ko")

    data = course(means, noise=0.1, wt=range(5), ko=range(5))
    found = bc.find_differences(data, fdr=0.001)
    groups = found.genes["difference_group"].fillna(0)
    assert adjusted_rand_score(np.repeat([1, 2, 3, 0], [15, 100, 100, 785]), groups) > 0.98
    assert list(found.groups["diverges"]) == [1, 3, 2]
    np.testing.assert_allclose(found.groups["effect"], [-3, 1.5, 1], atol=0.1)
    backwards = bc.find_differences(data.take(np.arange(1000)[::-1]), fdr=0.001)
    assert list(backwards.genes["difference_group"].fillna(0)[::-1]) == list(groups)
    assert found.plot_groups()[0].get_title() == "Group 1: 15 genes"
    pyplot.close()


def test_noise_does_not_split_genes_that_differ_alike():
    found = bc.find_differences(
        course(three_kinds, noise=0.4, wt=range(6), drug=range(6)), fdr=1e-3
    )
    assert len(found.groups) == 1


def test_replicates_that_are_copies_give_no_p_values():
    data = course(three_kinds, control=[0, 1, 2], drug=[0, 1, 2])
    copied = replace(data, values=data.values[:, ::3].repeat(3, axis=1))
    assert bc.gene_tests(copied)["p_value"].isna().all()


def test_a_failed_library_changes_nothing():
    data = simulate_counts(1000).data
    counts, kept = data.counts.copy(), np.arange(36) != 7
    counts[:, 7] = np.random.default_rng(0).poisson(counts[:, 7] / 5000)
    tests = [
        bc.gene_tests(
            bc.TimeCourse.from_arrays(
                counts[:, own],
                data.times[own],
                environments=data.environments[own],
                transform="counts",
            )
        )
        for own in (slice(None), kept)
    ]
    pd.testing.assert_frame_equal(*tests)


def test_known_genes_of_public_experiments_differ(public):
    def read(name):
        return bc.read(public / f"{name}.expression.csv.gz", public / f"{name}.samples.csv")

    genes = bc.find_differences(read("environments/fission")).genes.set_index("gene")
    assert genes["differs"]["SPBC2F12.09c"]
    truth = pd.read_csv(public / "perturbations/cglabrata.truth.csv")
    targets = set(truth["gene"][truth["set"] == "pho4_targets"])
    genes = bc.find_differences(read("perturbations/cglabrata")).genes
    groups = [set(names) for _, names in genes.groupby("difference_group")["gene"]]
    assert max(2 * len(own & targets) / (len(own) + len(targets)) for own in groups) >= 0.3
