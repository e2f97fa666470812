import numpy as np

from bayescycle.inference.hypothesis import resampled_p_value
from bayescycle.inference.resampling import default_block_length, fill_gaps, moving_blocks


def test_the_papers_design_gets_six_blocks_of_nine():
    sources = moving_blocks(np.arange(47), default_block_length(47), 500, np.random.default_rng(0))
    inside_a_block = np.arange(1, 47) % 9 != 0
    assert (np.diff(sources)[:, inside_a_block] == 1).all()
    assert set(sources[:, ::9].ravel()) == set(range(39))
    assert [default_block_length(times) for times in (6, 18, 700)] == [1, 4, 22]


def test_the_replicates_of_a_time_travel_together():
    time_index = np.repeat(np.arange(6), [2, 2, 3, 2, 2, 2])
    sources = moving_blocks(time_index, 2, 100, np.random.default_rng(0))
    assert (time_index[sources[:, 0]] == time_index[sources[:, 1]]).all()
    assert (sources[:, 0] != sources[:, 1]).all()
    assert (time_index[sources[:, 2]] == time_index[sources[:, 0]] + 1).all()


def test_gaps_borrow_distant_values_of_their_own_gene():
    values = np.arange(40.0).reshape(2, 20)
    seen = ~np.isin(values, [3, 4, 39])
    filled = fill_gaps(np.where(seen, values, np.nan), seen)
    np.testing.assert_array_equal(filled[seen], values[seen])
    np.testing.assert_array_equal(filled // 20, values // 20)
    assert np.abs(filled - values)[~seen].min() >= 5
    assert filled[0, 3] != filled[0, 4]


def test_a_p_value_is_never_zero_and_failures_count_against_it():
    assert resampled_p_value(9.0, np.ones(99)) == 0.01
    assert resampled_p_value(9.0, np.r_[np.ones(98), np.nan]) == 0.02
    assert resampled_p_value(1.0, np.ones(99)) == 1
    assert np.isnan(resampled_p_value(np.nan, np.ones(99)))
