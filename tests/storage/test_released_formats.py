"""Files that a release saved must open in every later one. Never write these files again.

Version 0.1.0 wrote those of format 1, from simulated data. The JSON file beside each holds what
`answers` gave for it in that version.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayescycle as bc

FORMAT_1 = Path(__file__).parent / "format_1"
NAMES = sorted(path.stem for path in FORMAT_1.glob("*.nc"))
DATA_FIELDS = [
    *("genes", "values", "samples", "times", "environments", "replicates", "status"),
    *("time_unit", "transform", "notes", "warnings", "offset", "size_factors"),
]
MOST_ROWS = 40
UNDETERMINED = ["mixture_fit_candidates", "mixture_fit_own_classes"]


def pulse(xp, t, peak):
    x = t / xp.exp(peak)
    return x * xp.exp(1 - x)


@dataclass(frozen=True)
class Power(bc.Curve):
    exponent: float = 0.5

    def basis(self, xp, times, observed, shape):
        x = (times - observed[0]) / (observed[-1] - observed[0])
        return np.column_stack([np.ones_like(x), x**self.exponent, x])


@dataclass(frozen=True)
class Matern(bc.TimeCovariance):
    def time_size(self, times):
        return 1

    def over_time(self, xp, parameters, times):
        gaps = np.abs(times[:, None] - times) / np.median(np.diff(times))
        distance = gaps * xp.exp(parameters[0])
        return (1 + distance) * xp.exp(-distance)


FAMILIES = [pulse, Power, Matern]


def plain(value):
    """Turn a table into its columns and an array into a list, keeping evenly spaced rows."""
    if isinstance(value, pd.DataFrame):
        columns = {
            str(name): column.to_numpy(object, na_value=None) for name, column in value.items()
        }
        return plain({"index": value.index.to_numpy(), **columns})
    if isinstance(value, np.ndarray):
        return value[:: 1 + len(value) // MOST_ROWS].tolist()
    if isinstance(value, dict):
        return {name: plain(part) for name, part in value.items()}
    return list(value) if isinstance(value, tuple) else value


def answers(result):
    """What a user can ask of a result without fitting again."""
    kind, data = type(result).__name__, result.data
    found = {
        "kind": kind,
        "model": repr(result.model),
        "data": {"shape": data.values.shape} | {name: getattr(data, name) for name in DATA_FIELDS},
        "notes": result.notes,
        "summary": result.summary(),
        "genes": result.genes,
        "curves": result.curves_at([1.0, 20.0]),
    }
    if kind.startswith("Mixture"):
        fit = getattr(result, "fit", result)
        found |= {
            "clusters": result.clusters,
            "probabilities": result.probabilities,
            "finding": {"kind": fit.finding.kind, "text": fit.finding.text},
            "selection": fit.selection,
            "starts": fit.starts,
            "history": fit.history,
            "converged": fit.converged,
            "profiles": fit.profiles,
            "bic": fit.bic,
        }
    elif result.model.periods != "per_gene":
        found["culture"] = result.culture
    if kind == "PeriodsFit":
        found |= {"bic": result.bic, "searched": list(result.searched)}
    if kind.endswith("Posterior"):
        found["verdict"] = str(result.verdict)
        found["draws"] = {
            group: {
                name: {"dimensions": array.dims, "values": array.to_numpy().ravel()[:3]}
                for name, array in node.data_vars.items()
            }
            for group, node in result.idata.children.items()
        }
    return plain(found)


def assert_agrees(found, released, where="result"):
    """A later version may give more answers or columns, but no fewer and no others."""
    if isinstance(released, dict):
        assert set(released) <= set(found), where
        for name, part in released.items():
            assert_agrees(found[name], part, f"{where}.{name}")
    elif isinstance(released, list):
        assert len(found) == len(released), where
        for row, (one, other) in enumerate(zip(found, released, strict=True)):
            assert_agrees(one, other, f"{where}[{row}]")
    elif isinstance(released, float):
        assert found == pytest.approx(released, rel=1e-4, abs=1e-6, nan_ok=True), where
    else:
        assert found == released, where


def without_rounding_noise(found):
    """Blank the standard errors of parameters that the likelihood does not depend on.

    In two files a correlation has fallen to nothing. The release gives its parameter no error, or
    thousands, as the processor happens to round. So all that must hold is that it stays vast.
    """
    summary = found["summary"]
    for row, error in enumerate(summary["se"]):
        if error is not None and error > 1000:
            summary["se"][row] = summary["lower"][row] = summary["upper"][row] = None
    return found


@pytest.mark.parametrize("name", NAMES)
def test_format_1_gives_its_released_answers_and_can_be_saved_again(name, tmp_path):
    released = json.loads((FORMAT_1 / f"{name}.json").read_text("utf-8"))
    result = bc.load(FORMAT_1 / f"{name}.nc", families=FAMILIES)
    result.save(tmp_path / "again.nc")
    compared = without_rounding_noise if name in UNDETERMINED else dict
    for each in (result, bc.load(tmp_path / "again.nc", families=FAMILIES)):
        assert_agrees(compared(answers(each)), compared(released))


def test_no_released_file_has_gone_missing():
    assert sorted(path.stem for path in FORMAT_1.glob("*.json")) == NAMES
    kinds = {"_".join(name.split("_")[:2]) for name in NAMES}
    assert kinds == {"periods_fit", "periods_posterior", "mixture_fit", "mixture_posterior"}


@pytest.mark.parametrize(
    ("name", "missing"),
    [("mixture_fit_own_function", pulse), ("mixture_fit_own_classes", Matern)],
)
def test_format_1_asks_for_the_users_own_family(name, missing):
    others = [family for family in FAMILIES if family is not missing]
    with pytest.raises(bc.InputError, match=missing.__name__):
        bc.load(FORMAT_1 / f"{name}.nc", families=others)
