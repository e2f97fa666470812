from math import comb
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import bayescycle as bc
from bayescycle.annotation import rules
from bayescycle.annotation.enrichment import COLUMNS
from bayescycle.annotation.groups import gene_groups
from bayescycle.studies.cultures import random_genes, simulate_culture
from bayescycle.studies.vein_grafts import simulate_vein_grafts

GENES = [f"g{i}" for i in range(300)]
GROUPS = pd.DataFrame(
    {"gene": GENES, "environment": "", "group": ["a"] * 40 + ["b"] * 60 + [""] * 200}
)


@pytest.fixture
def sets():
    rng = np.random.default_rng(0)
    pool = [*GENES, *(f"absent{i}" for i in range(100))]
    drawn = {f"s{i}": list(rng.choice(pool, rng.integers(1, 60))) for i in range(40)}
    return drawn | {"true": GENES[:25] + GENES[-5:]}


def test_p_and_q_values_agree_with_counting(sets):
    fewer = GROUPS[20:250].assign(environment="fewer")
    groups, rows = pd.concat([GROUPS, fewer]), []
    for environment, own in groups.groupby("environment"):
        total = len(own)
        for group in "ab":
            inside = set(own["gene"][own["group"] == group])
            for name, members in sets.items():
                members = set(members) & set(own["gene"])
                k, n, m = len(members & inside), len(inside), len(members)
                ways = sum(comb(m, j) * comb(total - m, n - j) for j in range(k, min(m, n) + 1))
                if m >= 3:
                    rows.append((name, group, environment, k, n * m / total, ways / comb(total, n)))
    keys = ["set", "group", "environment"]
    expected = pd.DataFrame(rows, columns=COLUMNS[:6]).set_index(keys)
    expected["q_value"] = multipletests(expected["p_value"], method="fdr_bh")[1]
    expected = expected[expected["genes"] > 0].sort_index()
    table = bc.enrich(groups, sets).set_index(keys)
    assert set(table.index) == set(expected.index)
    np.testing.assert_allclose(table.loc[expected.index, expected.columns], expected, rtol=1e-9)


def test_repeats_and_order_change_nothing(sets):
    repeated = pd.concat([GROUPS, GROUPS[:30], GROUPS[:10].assign(group=None)])
    doubled = {name: [*genes, *map(str.upper, genes)] for name, genes in reversed(sets.items())}
    pd.testing.assert_frame_equal(bc.enrich(repeated, doubled), bc.enrich(GROUPS, sets))


def test_sets_match_names_and_identifiers_without_versions(sets):
    columns = list(COLUMNS[:7])
    expected = bc.enrich(GROUPS, sets)[columns]
    ensembl = {gene: f"ENSG{i:011}" for i, gene in enumerate(GENES)}
    groups = GROUPS.assign(gene=GROUPS["gene"].map(ensembl) + ".4", name=GENES)
    translated = {name: [ensembl.get(g, g) for g in genes] for name, genes in sets.items()}
    for given in (sets, translated):
        pd.testing.assert_frame_equal(bc.enrich(groups, given)[columns], expected)


def test_near_duplicates_are_folded_into_the_best(monkeypatch):
    sets = {"best": GENES[:20], "like": GENES[5:22], "chained": GENES[12:26], "apart": GENES[30:40]}
    sets |= {"twin": GENES[30:40], "chance": GENES[::10]}
    table = bc.enrich(GROUPS, sets).query("group == 'a'").set_index("set")
    folded = {"like": "best", "twin": "apart"}
    assert table["similar_to"].to_dict() == dict.fromkeys(sets, "") | folded
    assert table.loc[["apart", "chance"], "members"].tolist() == [", ".join(GENES[30:40]), ""]
    monkeypatch.setattr(rules, "MOST_LEADERS", 1)
    assert set(bc.enrich(GROUPS, sets)["similar_to"]) == {"", "best"}


def test_a_set_that_peaks_together_is_found_with_its_time():
    rng = np.random.default_rng(0)
    phase = np.r_[rng.vonmises(-np.pi / 2, 30, 15), rng.vonmises(2, 2, 185), [np.nan] * 100]
    groups = GROUPS.assign(group=np.where(np.isnan(phase), "", "cycling"), phase=phase, period=24)
    table = bc.enrich(groups, {"six": GENES[:15] + GENES[-9:], "usual": GENES[15:60]})
    peaks = table[table["group"] == "peak together"].set_index("set")
    assert (peaks["q_value"] < 0.01).to_dict() == {"six": True, "usual": False}
    assert peaks.loc["six", "genes"] == 15
    assert peaks.loc["six", "peak_time"] == pytest.approx(6, abs=0.5)


def test_shuffled_labels_find_next_to_nothing(sets):
    rng = np.random.default_rng(0)
    groups = GROUPS.assign(phase=np.r_[rng.vonmises(0, 5, 100), [np.nan] * 200])
    tables = (bc.enrich(groups.assign(gene=rng.permutation(GENES)), sets) for _ in range(60))
    assert sum((table["q_value"] <= 0.05).any() for table in tables) <= 6


@pytest.mark.parametrize(
    ("groups", "sets"),
    [
        (GROUPS.assign(group=None), {"s": GENES[:9]}),
        (GROUPS.assign(phase=1.0), {"s": GENES[:2]}),
        (GROUPS, {"s": GENES[-9:]}),
    ],
)
def test_nothing_to_report_gives_an_empty_table(groups, sets):
    table = bc.enrich(groups, sets)
    assert (len(table), tuple(table.columns)) == (0, COLUMNS)


@pytest.mark.parametrize(
    ("result", "message"),
    [(None, "no groups"), (GROUPS[["gene", "group"]], "'environment'"), (GROUPS[:0], "No gene")],
)
def test_other_results_get_a_message(result, message):
    with pytest.raises(bc.InputError, match=message):
        bc.enrich(result, {"s": GENES})


def members(table):
    return table.groupby(["environment", "group"])["gene"].agg("".join).to_dict()


def test_the_groups_of_a_table_of_clusters():
    genes = pd.DataFrame(
        {
            "gene": [*"abcd"],
            "status": ["ok", "ok", "ok", "constant"],
            "cluster": pd.array([10, 2, 2, None], "Int64"),
            "responds": [True, True, False, False],
            "differs": pd.array([None, True, False, None], "boolean"),
            "difference_group": [np.nan, 1.0, np.nan, np.nan],
        }
    )
    expected = {"": "abc", "cluster 2": "bc", "cluster 10": "a", "responds": "ab", "differs": "b"}
    expected["difference group 1"] = "b"
    assert members(gene_groups(genes)) == {("", group): own for group, own in expected.items()}


def test_a_change_is_set_against_the_genes_analysed_in_both_environments():
    genes = pd.DataFrame({"gene": [*"abcabc"], "environment": [*"xxxyyy"], "phase": 1.0})
    genes = genes.assign(status=["ok"] * 5 + ["constant"], cycling=[True] + [False] * 5)
    changes = pd.DataFrame({"gene": [*"abc"], "change": ["lost", "undecided", "undecided"]})
    changes = changes.assign(environment="x", other_environment="y")
    table = gene_groups(SimpleNamespace(genes=genes, changes=changes))
    assert members(table) == {
        ("x", "cycling"): "a",
        ("x", ""): "bc",
        ("y", ""): "ab",
        ("x to y", "lost"): "a",
        ("x to y", ""): "b",
    }
    assert table["phase"].count() == 1


def test_the_results_of_both_jobs():
    truth = random_genes(400, cycling=0.2)
    data = simulate_culture(truth, seed=1).data.with_names({g: f"n{g}" for g in truth.index})
    sets = {"waves": "N" + truth.index[truth["amplitude"] > 0], "any": "N" + truth.index[::7]}
    found = bc.enrich(bc.find_cycling(data), sets).query("q_value < 0.01")
    assert found[["set", "group"]].to_numpy().tolist() == [["waves", "cycling"]]

    fit = bc.EnvironmentMixture(3).fit(simulate_vein_grafts(300).data)
    best = bc.enrich(fit, {"second": fit.genes.query("cluster == 2")["gene"]})
    best = best.nsmallest(1, "p_value").iloc[0]
    assert (best["group"], best["genes"]) == ("cluster 2", (fit.genes["cluster"] == 2).sum())
