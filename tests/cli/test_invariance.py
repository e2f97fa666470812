"""From file to file: the same answer in any order of rows and columns and any unit of time."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bayescycle.cli.main import main

HOURS = np.repeat(np.arange(0, 48, 3), 2)
PER_HOUR = {"min": 60, "d": 1 / 24, "s": 3600}
ODD = {"flat": "constant", "zeros": "all zero", "empty": "no values", "rare": "too few values"}


def experiment(rng):
    """Two groups of cycling genes, quiet ones, one that is half missing and four unusable ones."""
    group = np.repeat([-1, 1, 0], [15, 15, 30])[:, None]
    values = group * np.cos(2 * np.pi * HOURS / 24) + rng.normal(0, 0.25, (60, len(HOURS)))
    values[1:][rng.random(values[1:].shape) < 0.05] = np.nan
    values[0, ::2] = np.nan
    table = pd.DataFrame(values, [f"g{i}" for i in range(60)], [f"s{j}" for j in range(len(HOURS))])
    table.loc["flat"], table.loc["zeros"], table.loc["empty"] = 1.5, 0.0, np.nan
    table.loc["rare"] = table.loc["g1"].where(HOURS < 6)
    return table, pd.DataFrame({"sample": table.columns, "time": HOURS})


def genes_written(command, table, sheet):
    with tempfile.TemporaryDirectory() as folder:
        data, samples, out = (str(Path(folder) / name) for name in ("a.csv", "b.csv", "out"))
        table.to_csv(data)
        sheet.to_csv(samples, index=False)
        assert main([command[0], data, "--samples", samples, *command[1:], "--out", out]) == 0
        genes = pd.read_csv(Path(out) / "genes.csv", index_col="gene")
    assert list(genes.index) == list(table.index)
    return genes.sort_index()


@pytest.mark.parametrize(
    ("command", "columns"),
    [
        (["cycle"], ["cycling", "probability", "amplitude"]),
        (["cluster", "--clusters", "3"], ["cluster", "probability"]),
    ],
    ids=["cycle", "cluster"],
)
@settings(derandomize=True, deadline=None, database=None, max_examples=2, phases=[Phase.generate])
@given(seed=st.integers(0, 10**6), unit=st.sampled_from(list(PER_HOUR)))
def test_order_and_unit_change_nothing_and_odd_genes_stop_nothing(command, columns, seed, unit):
    rng = np.random.default_rng(seed)
    table, sheet = experiment(rng)
    first = genes_written(command, table, sheet)
    assert dict(first.status[first.status != "ok"]) == ODD
    table = table.sample(frac=1, random_state=rng).sample(frac=1, axis=1, random_state=rng)
    sheet = sheet.assign(time=sheet.time * PER_HOUR[unit]).sample(frac=1, random_state=rng)
    # The unit says how long a day is, and a daily rhythm is tested at exactly one day.
    second = genes_written([*command, "--time-unit", unit], table, sheet)
    pd.testing.assert_frame_equal(first[columns], second[columns], atol=1e-4, rtol=0)
