"""Every kind of model from its PyMC graph to its tables, in runs too short to need a compiler.

That they converge is shown by the studies.
"""

import numpy as np
import pytest

import bayescycle as bc
from bayescycle.inference.verdict import ConvergenceWarning
from bayescycle.studies.cultures import hela_markers, simulate_cultures

GENES = {"genes": hela_markers()[::3], "times": range(0, 36, 3), "missing": 0.05}
ONE = simulate_cultures({"a": {}}, **GENES)
TWO = simulate_cultures({"a": {}, "b": {"replicates": 2}}, **GENES)


@pytest.mark.parametrize(
    ("model", "data", "variables"),
    [
        (bc.RandomPeriods("pooled", shared_noise=False), ONE, {"gene_period", "sigma_spread"}),
        (bc.RandomPeriods("per_gene", noise="student-t"), ONE, {"nu", "wobble"}),
        (bc.RandomPeriods.paper(period_range=(14, 14), attenuation=False), ONE, {"noise"}),
        (bc.RandomPeriods(), TWO, {"replicate_correlation", "loading"}),
    ],
    ids=["pooled", "per gene, Student", "paper, fixed wave", "unlike environments"],
)
def test_each_kind_gives_every_table(model, data, variables, uncompiled_sampler, tmp_path):
    with pytest.warns(ConvergenceWarning):
        model.sample(data, draws=10, tune=10, chains=1).save(tmp_path / "fit.nc")
    posterior = bc.load(tmp_path / "fit.nc")
    assert variables <= set(posterior.idata.posterior)
    assert np.isfinite(posterior.idata.log_likelihood["expression"]).all()
    assert np.isfinite(posterior.predictive().posterior_predictive["expression"]).all()
    assert np.isfinite(posterior.summary()).all(axis=None)
    assert posterior.predictive_check()["p_value"].between(0, 1).all()
    assert "Do not trust" in repr(posterior)
    genes = posterior.genes.query("environment == 'a'")
    assert genes["gene"].tolist() == data.genes.tolist()
    bands = posterior.curves_at(range(0, 36, 3)).query("environment == 'a'")
    misses = bands["estimate"].to_numpy().reshape(6, 12) - data.environment("a").values
    assert np.nanstd(misses) < 0.35
