"""The tests that every culture gets, as one table."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.hypothesis import HypothesisTest
from bayescycle.inference.resampling import check_resamples
from bayescycle.periods.estimation.culture_fit import CultureFit
from bayescycle.periods.estimation.trajectory import PARAMETERS, SIGMA
from bayescycle.periods.hypotheses.constraints import Constraints, equality
from bayescycle.periods.hypotheses.one_step import OneStep
from bayescycle.periods.hypotheses.refitting import Bootstrap, MovingBlocks, Whitened
from bayescycle.periods.tables import gene_labels

type _Equalities = Callable[[int, list[int]], Constraints]

_COLUMNS = ["test", "environment", "other_environment", "gene", "effect"]
_UNSUPPORTED = HypothesisTest(np.nan, 0, np.nan, "too few genes or values")


def choose_tester(
    method: str, allowed: tuple[str, ...], replicates: int, block_length: int | None, seed: int
) -> Bootstrap | OneStep:
    """Return what runs the tests, for a method among those allowed."""
    check_resamples(replicates)
    if method not in allowed:
        raise InputError(f"The method must be one of {', '.join(allowed)}; got {method!r}.")
    if block_length is not None and method != "blocks":
        raise InputError(f'Only method="blocks" takes a block length; got method={method!r}.')
    rng = np.random.default_rng(seed)
    if method == "one-step":
        return OneStep(replicates, rng)
    return Bootstrap(
        MovingBlocks(block_length) if method == "blocks" else Whitened(), replicates, rng
    )


def standard_tests(
    data: TimeCourse, fits: Sequence[CultureFit], index: pd.DataFrame, tester: Bootstrap | OneStep
) -> pd.DataFrame:
    """Return the cultures' tests, then their differences, then each gene's test of attenuation."""
    equal = _equalities(index)
    rows = [
        *_of_cultures(data, fits, equal, tester),
        *_of_differences(data, fits, equal, tester),
        *_of_genes(data, fits, tester),
    ]
    table = pd.DataFrame(
        [(*keys, *vars(result).values()) for *keys, result in rows],
        columns=[*_COLUMNS, *vars(_UNSUPPORTED)],
    )
    return table.astype({"effect": float})


def _equalities(index: pd.DataFrame) -> _Equalities:
    """Return what sets a slot to zero in one culture, or makes it equal in two."""
    shared = index[index["gene"] == ""]
    rows = {key: row for row, key in enumerate(zip(shared["culture"], shared["slot"], strict=True))}
    return lambda slot, cultures: equality(shared.iloc[[rows[each, slot] for each in cultures]])


def _own_fits_possible(fit: CultureFit) -> np.ndarray:
    return fit.problem.with_own_periods().determined()


def _of_cultures(
    data: TimeCourse, fits: Sequence[CultureFit], equal: _Equalities, tester: Bootstrap | OneStep
) -> Iterator[tuple[Any, ...]]:
    for culture, (name, fit) in enumerate(zip(data.environment_names, fits, strict=True)):
        if SIGMA in fit.problem.slots[1]:
            result = tester.test(fits, equal(SIGMA, [culture]))
            yield "no_attenuation", name, "", "", fit.curves[0, SIGMA], result
        if fit.problem.with_shared_period().slots[1]:
            genes = np.flatnonzero(_own_fits_possible(fit))
            result = tester.common_period(fit, genes) if len(genes) > 1 else _UNSUPPORTED
            yield "common_period", name, "", "", np.nan, result


def _of_differences(
    data: TimeCourse, fits: Sequence[CultureFit], equal: _Equalities, tester: Bootstrap | OneStep
) -> Iterator[tuple[Any, ...]]:
    names = data.environment_names
    for first, second in itertools.combinations(range(len(fits)), 2):
        for slot in fits[first].problem.slots[1]:
            effect = fits[second].curves[0, slot] - fits[first].curves[0, slot]
            result = tester.test(fits, equal(slot, [second, first]))
            yield f"same_{PARAMETERS[slot]}", names[first], names[second], "", effect, result


def _of_genes(
    data: TimeCourse, fits: Sequence[CultureFit], tester: Bootstrap | OneStep
) -> Iterator[tuple[Any, ...]]:
    labels = gene_labels(data)
    for name, fit in zip(data.environment_names, fits, strict=True):
        if "sigma" not in fit.problem.priors:
            continue
        genes = np.flatnonzero(_own_fits_possible(fit))
        found = tester.each_attenuation(fit, genes) if len(genes) else []
        results = dict(zip(fit.problem.observations.rows[genes], found, strict=True))
        for row, gene in enumerate(labels):
            yield "gene_no_attenuation", name, "", gene, np.nan, results.get(row, _UNSUPPORTED)
