import numpy as np
import pytest

import bayescycle as bc
from bayescycle.data.design import Design

CURVES = np.array([[0, 2, 3, 2, 1, 0], [0, -1, -2, -3, -3, -2], [0, 0, 0, 1, 2, 3.0]])


def cultures(seed, replicates=3, offset=0.0, gain=0.0):
    """Two environments that do not differ. `offset` is one SD, or a column by cluster."""
    rng = np.random.default_rng(seed)
    environment, time, replicate = np.indices((2, 6, replicates)).reshape(3, -1)
    series = environment * replicates + replicate
    means = CURVES[:, time] * (1 + gain * rng.normal(size=2 * replicates))[series]
    means += offset * rng.normal(size=(3, 2 * replicates))[:, series]
    means += 0.04 * rng.normal(size=means.shape)
    values = np.repeat(means, [100, 80, 60], axis=0) + 0.3 * rng.normal(size=(240, len(time)))
    return bc.TimeCourse.from_arrays(values, time, environments=environment, replicates=replicate)


def fitted(data):
    return bc.EnvironmentMixture(3, "per-time", "spherical", noise="gaussian", starts=2).fit(data)


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [("xyzyz", [0, 1, 2, 1, 2]), ("vwxyz", [0, 1, 2, 0, 1]), (None, [0, 1, 2, 0, 1])],
)
def test_series_follow_labels_that_recur(labels, numbers):
    labels = labels and np.array(list(labels))
    design = Design(np.array([0, 0, 0, 1, 1.0]), np.repeat("a", 5), labels)
    assert design.replicate.tolist() == numbers


def test_lost_samples_do_not_hide_the_offsets_of_the_replicates():
    data = cultures(0, offset=0.3)
    lost = (data.replicates == "0") & np.isin(data.times, [1, 3])
    whole, rest = (fitted(part).sample_noise for part in (data, data.take_samples(~lost)))
    assert lost.sum() == 4
    np.testing.assert_allclose(rest.persistence, whole.persistence, rtol=0.5)


def test_the_gain_is_recovered():
    gains = [fitted(cultures(seed, 8, gain=0.12)).sample_noise.gain for seed in range(8)]
    assert np.sqrt(np.mean(gains)) == pytest.approx(0.12, rel=0.2)


def test_cultures_that_respond_unequally_are_not_an_effect_of_the_environment():
    tables = [fitted(cultures(seed, gain=0.12)).test_environment() for seed in range(60)]
    assert np.mean([table["p_value"] <= 0.05 for table in tables]) <= 0.075


def test_an_offset_in_one_cluster_is_not_diluted_by_the_others():
    fits = [fitted(cultures(seed, 6, np.array([[0], [0], [0.25]]))) for seed in range(8)]
    offsets = [fit.sample_noise.persistence * fit.sample_noise.total.diagonal() for fit in fits]
    assert np.sqrt(np.mean(offsets, axis=0)[2]) == pytest.approx(0.25, rel=0.2)


def test_interleaved_times_get_an_effect_and_the_true_reason():
    data = cultures(0)
    times = np.where(data.environments == "1", 1.1 * data.times, data.times)
    data = bc.TimeCourse.from_arrays(data.values, times, environments=data.environments)
    table = fitted(data).test_environment()
    assert table["p_value"].isna().all()
    assert table["effect"].notna().all()
    assert table["note"].str.contains("too few of the same times").all()
