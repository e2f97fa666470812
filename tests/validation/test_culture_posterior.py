"""The culture's posterior on the yeast markers. `test_hela_inference.py` has that of HeLa."""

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
