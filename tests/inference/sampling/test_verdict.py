from unittest import mock

import numpy as np
import pytest
from arviz_base import from_dict

from bayescycle.inference.sampling.diagnostics import diagnose, warn_unless_converged
from bayescycle.inference.sampling.sampler import Sampler
from bayescycle.inference.verdict import ConvergenceWarning, Verdict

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


def runs_made(sampler, outcome, **options):
    """Return the settings of each run and the one that is kept, if `outcome` gives their draws."""
    asked = []

    def run(self, *_, **__):
        asked.append(self)
        return DRAWS, None

    def judge(*_):
        idata = outcome(asked[-1])
        return idata, diagnose(idata)

    with mock.patch.multiple(Sampler, run=run, repeat=run):
        return asked, sampler.until_converged(mock.MagicMock(), judge, seed=0, **options)[0]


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
    def outcome(sampler):
        return first if sampler.thin == 1 else tree(DRAWS)

    asked, idata = runs_made(Sampler(draws, 100, 4, None), outcome, affordable=affordable)
    assert [sampler.thin for sampler in asked] == thinnings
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
    def outcome(sampler):
        return short if sampler.short_paths else tree(DRAWS)

    sampler = Sampler(draws, 100, 4, target_accept)
    asked, idata = runs_made(sampler, outcome, affordable=False, normal_modes=True)
    assert [sampler.short_paths for sampler in asked] == runs
    assert (idata is short) == (runs == [True])


def test_independent_parts_are_judged_by_the_worst():
    good, short, diverged = map(diagnose, (tree(DRAWS), tree(DRAWS[:, :50]), tree(DRAWS, 2)))
    assert Verdict.of_all({"a": good, "b": good}) == good
    assert Verdict.of_all({"a": short}) == short
    whole = Verdict.of_all({"a": good, "b": short, "c": diverged, "d": diverged})
    assert (whole.r_hat, whole.ess, whole.divergences) == (short.r_hat, short.ess, 4)
    assert "In b: There are only 160 effective draws" in str(whole)
    assert "In d: 2 of the transitions diverged" in str(whole)
