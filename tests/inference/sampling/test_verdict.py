import numpy as np
import pytest
from arviz_base import from_dict

from bayescycle.inference.sampling.diagnostics import judge
from bayescycle.inference.verdict import ConvergenceWarning

DRAWS = np.random.default_rng(0).normal(size=(4, 500))


def tree(draws, divergences=0):
    diverging = np.arange(draws.size).reshape(draws.shape) < divergences
    posterior = {"x": draws, "fixed": 0 * draws}
    return from_dict({"posterior": posterior, "sample_stats": {"diverging": diverging}})


@pytest.mark.parametrize("draws", [DRAWS, DRAWS.reshape(1, -1)])
def test_good_draws_pass(draws):
    verdict = judge(tree(draws))
    assert verdict.converged
    assert "converged" in str(verdict)


@pytest.mark.parametrize(
    ("idata", "message"),
    [
        (tree(DRAWS + np.c_[[0, 0, 0, 1]]), "chains disagree about x"),
        (tree(DRAWS[:, :50]), "effective draws of x"),
        (tree(DRAWS, divergences=2), "2 of the transitions diverged"),
        (tree(0 * DRAWS), "chains disagree"),
    ],
)
def test_a_bad_run_is_never_silent(idata, message):
    with pytest.warns(ConvergenceWarning, match=message):
        assert not judge(idata).converged


def test_angles_are_judged_around_the_circle():
    same_angles = 0.1 * DRAWS + 2 * np.pi * np.c_[[0, 0, 1, 1]]
    assert judge(tree(same_angles), angles=["x"]).converged
