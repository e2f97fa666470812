"""Test (10) on public data. `-m study -s` prints the figures of the manual."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.studies.engine import run_study
from tests.studies.bounds import figures


def read(public, name):
    folder = public / "environments"
    return bc.read(folder / f"{name}.expression.csv.gz", samples=folder / f"{name}.samples.csv")


def false_environments(data, rng, split):
    """Call one replicate of one condition another environment: at each time, or throughout."""
    data = data.environment(rng.choice(data.environment_names)).usable
    time = pd.factorize(data.times)[0]
    chosen = rng.choice(np.unique(data.replicates), time.max() + 1 if split == "random" else 1)
    labels = np.where(data.replicates == chosen[time % len(chosen)], "one", "others")
    false = bc.TimeCourse.from_arrays(
        data.values, data.times, environments=labels, replicates=data.replicates
    )
    fit = bc.EnvironmentMixture(8).fit(false, seed=int(rng.integers(1000)))
    for method in ("samples", "wald"):
        for p_value in fit.test_environment(method=method)["p_value"]:
            yield {"method": method, "target": "10", "p_value": p_value, "null": True}


@pytest.mark.study
@pytest.mark.parametrize(
    ("name", "split", "full", "quick", "limit"),
    [
        ("influenza500", "random", 200, 40, 0.075),
        ("influenza500", "batches", 60, 30, 0.12),
        ("fission", "random", 100, 25, 0.075),
        ("fission", "batches", 30, 20, 0.12),
    ],
)
def test_replicates_of_one_condition_are_not_called_different(
    public, length, name, split, full, quick, limit
):
    run, trial = length(full, quick), partial(false_environments, read(public, name))
    study = run_study(trial, {"split": [split]}, repeats=run.repeats, workers=1)
    sizes = figures(study, "size")
    assert study.repeats["p_value"].notna().all()
    run.assert_at_most(sizes.query("method == 'samples'"), limit)
    assert sizes.query("method == 'wald'")["value"].item() > 0.3


@pytest.mark.parametrize(
    ("name", "environments", "least"),
    [("crypto_wakeup", ["YPD25C", "YPD37C"], 5), ("influenza500", None, 6)],
)
def test_real_differences_are_found(public, name, environments, least):
    data = read(public, name)
    data = data.take_samples(np.isin(data.environments, environments or data.environment_names))
    tests = bc.EnvironmentMixture(8).fit(data).test_environment()
    print(name, tests.to_string())
    assert (tests["q_value"] <= 0.05).sum() >= least
