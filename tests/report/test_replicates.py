from dataclasses import replace

import numpy as np
import pytest

import bayescycle as bc
from bayescycle.report.replicates import compare_with_replicates, misplaced

TIMES, BATCHES = np.repeat(np.arange(6), 3), np.tile([0, 1, 2], 6)


def course(signal=1.0, batch=0.0, genes=2000):
    """A fifth of the genes follow time. Others vary far more, and at random."""
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.25, (genes, 18)) + batch * rng.normal(size=(genes, 3))[:, BATCHES]
    values[::5] += signal * rng.normal(size=(genes, 6))[::5, TIMES]
    values[1::5] += rng.normal(0, 3, (genes, 18))[1::5]
    return bc.TimeCourse.from_arrays(values, TIMES, columns={"batch": BATCHES} if batch else None)


def swapped(data, first, second):
    values = data.values.copy()
    values[:, [first, second]] = values[:, [second, first]]
    return replace(data, values=values)


def suspects(data):
    return set(misplaced(data, compare_with_replicates(data)))


@pytest.mark.parametrize("batch", [0, 2])
def test_a_swap_is_found_beneath_noisy_genes_and_batches(batch):
    data = course(batch=batch)
    assert not suspects(data)
    data = swapped(data, 1, 10)
    assert suspects(data) == {1, 10}
    assert list(TIMES[compare_with_replicates(data)["nearest"][[1, 10]]]) == [3, 0]


def test_noise_and_gaps_raise_no_alarm():
    assert not suspects(course(signal=0))
    data = course()
    data.values[:1500, 4] = np.nan
    assert not suspects(data)


def test_nothing_is_compared_without_replicates_or_in_few_genes():
    few = course().take_samples((BATCHES == 0) | (TIMES == 0) & (BATCHES == 1))
    for data in (course().take_samples(BATCHES == 0), few, course(genes=100)):
        assert compare_with_replicates(data).empty
        assert not suspects(data)


def test_a_swap_of_two_mice_is_found(public):
    stem = public / "rhythms/liver_diet"
    data = bc.read(f"{stem}.expression.csv.gz", samples=f"{stem}.samples.csv")
    pair = [list(data.samples).index(name) for name in ("NC_ZT4_1", "NC_ZT16_2")]
    assert not suspects(data)
    assert suspects(swapped(data, *pair)) == set(pair)
