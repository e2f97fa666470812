"""The culture's posterior on public data. `test_hela_inference.py` has more on HeLa."""

import numpy as np
import pytest

import bayescycle as bc

pytestmark = [pytest.mark.study, pytest.mark.long_only]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["yeast_alpha", "yeast_cdc15", "yeast_rnaseq_counts"])
def test_the_default_run_converges(public, name, seed):
    markers = (public / "cycle" / "yeast.markers.txt").read_text().split()
    data = bc.read(public / "cycle" / f"{name}.csv.gz").select(markers)
    verdict = bc.RandomPeriods().sample(data, seed=seed).verdict
    print(name, verdict, flush=True)
    assert verdict.converged


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "name",
    [
        *("hela", "yeast_cyclin_wt", "yeast_cyclin_mutant", "liver_circadian"),
        *("liver_diet", "liver_hughes2009", "human_ba11", "liver_weger500"),
    ],
)
def test_the_markers_that_the_search_finds_converge(public, name, seed):
    """This is the posterior of `cycle --bayes`."""
    (table,) = [*public.glob(f"cycle/{name}.csv.gz"), *public.glob(f"*/{name}.expression.csv.gz")]
    sheet = table.with_name(f"{name}.samples.csv")
    analysis = bc.find_cycling(bc.read(table, sheet if sheet.exists() else None), seed=seed)
    markers = analysis.fit.data
    cycling = [analysis.cycles[environment] for environment in markers.environments]
    verdict = analysis.fit.model.sample(markers.take_samples(np.array(cycling)), seed=seed).verdict
    print(name, verdict, flush=True)
    assert verdict.converged
