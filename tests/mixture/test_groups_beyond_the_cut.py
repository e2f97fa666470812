import bayescycle as bc
from bayescycle.studies.vein_grafts import simulate_vein_grafts


def test_a_last_group_that_explains_little_is_still_a_group():
    # Here the eighth group adds just under the resolution, so the cut stops at seven.
    data = simulate_vein_grafts(3000, replicates=3, sample_noise=0.05, seed=1).data
    fit = bc.EnvironmentMixture().fit(data)
    assert (fit.finding.kind, fit.genes["cluster"].nunique()) == ("groups", 8)
