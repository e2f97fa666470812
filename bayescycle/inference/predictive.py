"""Predictive checks: features of the data, beside those of data simulated from a model."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayescycle.inference.estimates import tails

# A table has several rows, and a sound model should seldom fail any.
_EXTREME = 0.005


class Feature(NamedTuple):
    """A statistic in words, the largest miss that does no harm, and what to do about more."""

    meaning: str
    tolerance: float
    remedy: str


def check_table(
    observed: Mapping[str, Any], replicated: Mapping[str, Any], level: float = 0.95
) -> pd.DataFrame:
    """Return a row for each statistic, given its value at each draw for real and simulated data.

    `p_value` is the share of draws at which the simulated data give at least as much.
    """
    rows = [
        (name, np.mean(real), np.mean(new), *np.quantile(new, tails(level)), np.mean(new >= real))
        for name, real in observed.items()
        for new in [replicated[name]]
    ]
    columns = ["statistic", "observed", "replicated", "lower", "upper", "p_value"]
    return pd.DataFrame(rows, columns=columns)


def misfits(table: pd.DataFrame, features: Mapping[str, Feature]) -> tuple[str, ...]:
    """Return a warning for each feature that a posterior misses, both surely and by much."""
    return tuple(
        f"The posterior predictive check fails{place} for {feature.meaning}: {_contrast(row)}. "
        f"{feature.remedy}".strip()
        for row, place in _extreme(table)
        if (feature := features.get(row.statistic))
        and abs(row.observed - row.replicated) > feature.tolerance
    )


def prior_misfits(table: pd.DataFrame) -> tuple[str, ...]:
    """Return a warning for each statistic of the data that the priors all but rule out."""
    return tuple(
        f"The prior predictive check fails{place} for {row.statistic.replace('_', ' ')}: "
        f"{_contrast(row)}. Check the priors and their units."
        for row, place in _extreme(table)
    )


def _extreme(table: pd.DataFrame) -> Iterator[tuple[Any, str]]:
    several = "environment" in table and table["environment"].nunique() > 1
    extreme = (table["p_value"] < _EXTREME) | (table["p_value"] > 1 - _EXTREME)
    for row in table[extreme].itertuples():
        yield row, f" in {row.environment}" if several else ""


def _contrast(row: Any) -> str:
    return f"the data have {row.observed:.3g}, and simulations {row.lower:.3g} to {row.upper:.3g}"
