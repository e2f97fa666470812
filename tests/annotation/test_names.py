from dataclasses import replace

import numpy as np
import pytest

import bayescycle as bc
from bayescycle.studies.vein_grafts import simulate_vein_grafts
from tests.report.examples import MARKERS, culture, join


def named(data):
    """Each name is its identifier in lower case, but the second gene has none."""
    values = data.values.copy()
    values[-3] = 1.0
    data = bc.TimeCourse.from_arrays(
        values, data.times, genes=data.genes, environments=data.environments
    )
    return data.with_names({gene: f"{gene.lower()}p" for gene in np.delete(data.genes, 1)})


def assert_named(table, data):
    assert list(table.columns[:2]) == ["gene", "name"]
    expected = (table["gene"].str.lower() + "p").mask(table["gene"] == data.genes[1], "")
    assert len(table)
    assert list(table["name"]) == list(expected)


@pytest.fixture(scope="module")
def cultures():
    return named(join(a=culture(40, seed=1).data, b=culture(40, seed=2).data))


def test_every_table_of_a_cycle_has_the_names(cultures):
    analysis = bc.find_cycling(cultures, [f"{gene.lower()}p" for gene in MARKERS[2:]])
    assert list(analysis.fit.data.genes) == MARKERS[2:]
    for table in (analysis.genes, analysis.gene_fits, analysis.changes, analysis.fit.genes):
        assert_named(table, cultures)


def test_every_table_of_a_clustering_has_the_names():
    data = named(simulate_vein_grafts(120, replicates=2).data)
    analysis, fit = bc.find_differences(data), bc.EnvironmentMixture(2, starts=1).fit(data)
    for table in (fit.genes, analysis.genes, analysis.tests, analysis.annotate(fit.genes)):
        assert_named(table, data)


def test_rows_with_one_identifier_keep_their_own_names(cultures):
    genes = np.where(np.arange(len(cultures.genes)) > 30, "", cultures.genes)
    table = bc.gene_tests(replace(cultures, genes=genes)).query("test == 'time'")
    assert list(table["name"]) == list(cultures.usable.names)


def test_without_names_there_is_no_column(cultures):
    assert "name" not in bc.gene_tests(replace(cultures, names=None))
