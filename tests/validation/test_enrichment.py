import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

import bayescycle as bc
from bayescycle.annotation.core_genes import find_core_genes
from bayescycle.annotation.groups import gene_groups


@pytest.fixture(scope="module")
def slim(public):
    return public / "environments/yeast_goslim.csv.gz"


@pytest.fixture(scope="module")
def alpha(public):
    return bc.find_cycling(bc.read(public / "cycle/yeast_alpha.csv.gz"))


@pytest.fixture(scope="module")
def stress(public):
    stem = public / "environments/gasch_stress"
    data = bc.read(f"{stem}.expression.csv.gz", samples=f"{stem}.samples.csv")
    return bc.EnvironmentMixture().fit(data)


def test_dna_replication_cycles_and_histones_peak_together(alpha, slim):
    found = bc.enrich(alpha, slim).query("q_value <= 0.05").set_index(["group", "set"])
    assert ("peak together", "nucleosome") in found.index
    genes = alpha.genes.query("status == 'ok'")
    inside = genes["gene"].isin(pd.read_csv(slim).query("term == 'DNA replication'")["gene"])
    expected = fisher_exact(pd.crosstab(inside, genes["cycling"]), "greater").pvalue
    assert found["p_value"]["cycling", "DNA replication"] == pytest.approx(expected, rel=1e-9)


def test_ribosome_biogenesis_responds_to_stress(stress, slim):
    best = bc.enrich(stress, slim).groupby("set")["q_value"].min()
    assert best["ribosome biogenesis"] <= 0.05
    assert best["ribosomal large subunit biogenesis"] < 1e-10


@pytest.mark.parametrize("result", ["alpha", "stress"])
def test_shuffled_labels_find_next_to_nothing(request, result, slim):
    groups, rng = gene_groups(request.getfixturevalue(result)), np.random.default_rng(0)
    genes, found = groups["gene"].unique(), []
    for _ in range(20):
        labels = dict(zip(genes, rng.permutation(genes), strict=True))
        table = bc.enrich(groups.assign(gene=groups["gene"].map(labels)), slim)
        found.append((table["q_value"] <= 0.05).sum())
    assert np.count_nonzero(found) <= 3
    assert sum(found) <= 10


def test_most_core_genes_of_yeast_cycle(alpha):
    core = find_core_genes(alpha.genes["gene"])
    assert len(core) == 25
    assert alpha.genes["cycling"].iloc[core["row"]].mean() > 0.5
