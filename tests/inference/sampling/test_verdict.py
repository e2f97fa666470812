import numpy as np
import pytest
from arviz_base import from_dict

from bayescycle.inference.sampling.diagnostics import diagnose, warn_unless_converged
from bayescycle.inference.sampling.sampler import Sampler
from bayescycle.inference.verdict import ConvergenceWarning

DRAWS = np.random.default_rng(0).normal(size=(4, 500))


def tree(draws, divergences=0):
    diverging = np.arange(draws.size).reshape(draws.shape) < divergences
    posterior = {"x": draws, "fixed": 0 * draws}
    return from_dict({"posterior": posterior, "sample_stats": {"diverging": diverging}})


@pytest.mark.parametrize("draws", [DRAWS, DRAWS.reshape(1, -1)])
def test_good_draws_pass(draws):
    verdict = diagnose(tree(draws))
    warn_unless_converged(verdict)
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
        warn_unless_converged(diagnose(idata))


def test_angles_are_judged_around_the_circle():
    same_angles = 0.1 * DRAWS + 2 * np.pi * np.c_[[0, 0, 1, 1]]
    assert diagnose(tree(same_angles), angles=["x"]).converged


@pytest.mark.parametrize(
    ("first", "draws", "affordable", "thinnings"),
    [
        (tree(DRAWS[:, :50]), 1000, True, [1, 1, 4]),
        (tree(DRAWS[:, :50]), 1000, False, [1, 1]),
        (tree(DRAWS[:, :50]), 100, True, [1]),
        (tree(DRAWS, divergences=2), 1000, True, [1]),
        (tree(DRAWS), 1000, True, [1]),
    ],
)
def test_only_a_full_run_that_mixed_slowly_is_made_longer(first, draws, affordable, thinnings):
    asked = []

    def draw(sampler):
        asked.append(sampler.thin)
        idata = first if sampler.thin == 1 else tree(DRAWS)
        return idata, diagnose(idata)

    idata, _ = Sampler(draws, 100, 4, None).until_converged(draw, affordable=affordable)
    assert asked == thinnings
    assert (idata is first) == (thinnings[-1] == 1)


@pytest.mark.parametrize(
    ("short", "draws", "target_accept", "runs"),
    [
        (tree(DRAWS), 1000, None, [True]),
        (tree(DRAWS[:, :50]), 1000, None, [True, False]),
        (tree(DRAWS, divergences=2), 1000, None, [True, False]),
        (tree(DRAWS), 100, None, [False]),
        (tree(DRAWS), 1000, 0.95, [False]),
    ],
)
def test_a_run_with_short_paths_is_kept_only_if_it_converged(short, draws, target_accept, runs):
    asked = []

    def draw(sampler):
        asked.append(sampler.short_paths)
        idata = short if sampler.short_paths else tree(DRAWS)
        return idata, diagnose(idata)

    sampler = Sampler(draws, 100, 4, target_accept)
    idata, _ = sampler.until_converged(draw, affordable=False, try_short=True)
    assert asked == runs
    assert (idata is short) == (runs == [True])
