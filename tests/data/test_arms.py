"""Which control starts which arms."""

from dataclasses import replace

import numpy as np
import pytest

from bayescycle.data.arms import Arms
from bayescycle.data.design import Design


def design(**times):
    names = [name for name, own in times.items() for _ in own]
    return Design(np.hstack(list(times.values())).astype(float), np.array(names, object))


def test_a_control_sampled_once_starts_every_arm():
    arms = Arms.of(design(control=[0, 0], sham=[1, 2], injury=[1]))
    assert arms.names == ("sham", "injury")
    assert arms.members.tolist() == [[1, 1, 1, 1, 0], [1, 1, 0, 0, 1]]
    assert "start of 'sham', 'injury'" in arms.notes[0]


@pytest.mark.parametrize(
    "times",
    [
        {"wt": [0], "ko": [0, 1, 2]},
        {"wt": [0, 1, 2], "ko": [1, 2]},
        {"wt": [0], "ko": [0]},
        {"a": [0], "b": [0], "c": [1, 2]},
    ],
)
def test_other_environments_are_arms_of_their_own(times):
    arms = Arms.of(design(**times))
    assert (arms.names, arms.starts, arms.notes) == (tuple(times), {}, [])


def test_each_genotype_starts_from_its_own_control():
    plain = design(wt_none=[0], ko_none=[0], wt_drug=[1, 2], ko_drug=[1, 2], ko_heat=[1])
    genotype, treatment = np.array([name.split("_") for name in plain.environments], object).T
    sheet = {"genotype": genotype, "treatment": treatment}
    arms = Arms.of(replace(plain, sheet=sheet, sheet_roles={"environment": tuple(sheet)}))
    assert arms.starts == {"wt_drug": "wt_none", "ko_drug": "ko_none", "ko_heat": "ko_none"}
