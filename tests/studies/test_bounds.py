"""The checks of the calibration studies pass a sound test and fail an unsound one."""

import pandas as pd
import pytest

from bayescycle.studies import Study
from tests.studies.bounds import Length, figures, pooled


def rejecting(rejections, repeats, target="test"):
    """The rows of a study in which a true null hypothesis is rejected so many times."""
    p_values = [0.01] * rejections + [0.5] * (repeats - rejections)
    rows = {"repeat": range(repeats), "method": "m", "target": target, "p_value": p_values}
    return pd.DataFrame(rows).assign(null=True)


@pytest.mark.parametrize(("repeats", "most"), [(200, 15), (100, 9), (40, 5)])
def test_the_limit_is_exact_at_full_length_and_widens_with_fewer_repeats(repeats, most):
    allowed, too_many = (Study(rejecting(count, repeats), ()) for count in (most, most + 1))
    Length(repeats, 200).assert_at_most(figures(allowed, "size"), 0.075)
    with pytest.raises(AssertionError, match="above"):
        Length(repeats, 200).assert_at_most(figures(too_many, "size"), 0.075)


def test_a_rate_that_is_too_low_or_was_not_measured_fails():
    study = Study(rejecting(20, 40), ())
    with pytest.raises(AssertionError, match="below"):
        Length(40, 200).assert_between(figures(study, "size"), 0.9, 1)
    with pytest.raises(AssertionError, match="no such figure"):
        Length(40, 200).assert_at_least(figures(study, "power"), 0.9)


def test_pooling_averages_the_targets_within_each_repeat():
    study = Study(pd.concat([rejecting(2, 20, "a"), rejecting(6, 20, "b")], ignore_index=True), ())
    size = figures(pooled(study), "size")
    assert size[["value", "repeats"]].to_numpy().tolist() == [[pytest.approx(0.2), 20]]
