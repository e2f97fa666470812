import numpy as np

from bayescycle.inference.predictive import Feature, check_table, misfits, prior_misfits


def test_a_check_fails_only_for_a_miss_that_is_both_sure_and_large():
    scores = np.random.default_rng(0).normal(size=2000)
    observed = {"large": 1.0, "small": 0.05, "unsure": 1.0}
    table = check_table(observed, {"large": scores / 10, "small": scores / 1000, "unsure": scores})
    np.testing.assert_allclose(table["p_value"], [0, 0, 0.159], atol=0.02)
    np.testing.assert_allclose(table.loc[2, ["lower", "upper"]].tolist(), [-1.96, 1.96], atol=0.1)
    (warning,) = misfits(table, {name: Feature(f"the {name}", 0.1, "Mend.") for name in observed})
    assert "fails for the large: the data have 1, and simulations -0.19" in warning
    assert len(prior_misfits(table)) == 2
