import numpy as np
import pytest
from scipy import sparse

from bayescycle.annotation.peaks import peaks_together, rayleigh_tail


def as_sets(rows, total):
    starts = np.r_[0, np.cumsum([len(row) for row in rows])]
    return sparse.csr_array((np.ones(starts[-1]), np.concatenate(rows), starts), (len(rows), total))


def random_sets(total, size, count):
    rng = np.random.default_rng(1)
    return as_sets(rng.permuted(np.tile(np.arange(total), (count, 1)), axis=1)[:, :size], total)


@pytest.mark.parametrize("count", [5, 10, 50])
def test_the_tail_agrees_with_simulated_directions(count):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (100_000, count))
    levels = np.array([0.5, 0.05, 0.005])
    lengths = np.quantile(np.abs(np.exp(1j * angles).mean(axis=1)), 1 - levels)
    np.testing.assert_allclose(rayleigh_tail(lengths, count), levels, rtol=0.12)


@pytest.mark.parametrize("shape", ["even", "bunched", "two bunches", "tied"])
@pytest.mark.parametrize(("total", "size"), [(200, 5), (200, 30), (60, 30), (100, 90)])
def test_random_sets_hold_the_level_however_the_peaks_lie(shape, total, size):
    rng = np.random.default_rng(0)
    phases = rng.vonmises(1, 0 if shape == "even" else 8, total)
    phases += np.pi * (rng.random(total) < 0.3) * (shape == "two bunches")
    phases = phases.round() if shape == "tied" else phases
    p_values = peaks_together(random_sets(total, size, 20_000), phases)
    assert (p_values <= 0.05).mean() < 0.056
    assert (p_values <= 0.005).mean() < 0.007
    if shape == "bunched":
        assert (p_values <= 0.05).mean() > 0.044


def test_a_set_must_be_bunched_and_unlike_the_rest():
    rng = np.random.default_rng(0)
    parts = [rng.vonmises(0, 4, 500), rng.vonmises(np.pi, 4, 10), np.linspace(0, 6.2, 60)]
    rows = [range(60), range(500, 510), range(510, 570)]
    typical, opposite, spread = peaks_together(as_sets(rows, 570), np.concatenate(parts))
    assert min(typical, spread) > 0.05
    # This set is plainly unlike the rest, so what counts is how often chance bunches ten genes so.
    by_chance = np.abs(np.exp(1j * rng.uniform(0, 2 * np.pi, (300_000, 10))).sum(axis=1))
    expected = (by_chance >= np.abs(np.exp(1j * parts[1]).sum())).mean()
    assert opposite == pytest.approx(expected, rel=0.15)


def test_ties_do_not_follow_the_order_of_the_genes():
    assert peaks_together(as_sets([range(50)], 500), np.ones(500)) > 0.01
