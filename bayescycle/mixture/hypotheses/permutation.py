"""Comparing environments within times, from one number for each sample."""

from functools import lru_cache
from math import factorial, prod

import numpy as np
from scipy.special import fdtrc

from bayescycle.data.design import Design
from bayescycle.inference.hypothesis import resampled_p_value
from bayescycle.linear.regression import indicators
from bayescycle.mixture import rules

_SHUFFLES_PER_TIME = 2000

type Stratum = tuple[np.ndarray, np.ndarray]
"""One time: centred values (series, samples), and which group each is in (samples, groups)."""


def compare_within_times(
    values: np.ndarray, design: Design, environments: tuple[int, ...], shift: bool, seed: int
) -> np.ndarray | None:
    """Return a p-value for each row of (series, samples), or None if the design allows no test.

    Permuting labels is exact, whatever outliers there are and however the variance changes with
    time. But it cannot credit a difference at only one or two times, however large. So an F test,
    at the times where every environment is replicated, gets a tenth of the level (Bonferroni).

    With `shift`, the environments may differ by constants, which are estimated and taken out.
    """
    if shift:
        values = _less_constants(values, design, environments)
    spent = shift * (len(environments) - 1)
    strata = []
    compared = np.isin(design.environment, environments)
    for time in design.all_times:
        samples = compared & (design.times == time)
        groups = design.cell[samples, None] == np.unique(design.cell[samples])
        if groups.shape[1] > 1:
            here = values[:, samples]
            strata.append((here - here.mean(axis=1, keepdims=True), groups))
    replicated = [(here, groups) for here, groups in strata if groups.sum(axis=0).min() > 1]
    enough = prod(_partitions(groups) for _, groups in strata) >= rules.FEWEST_RELABELLINGS
    if not enough:
        return _f_test(replicated, spent) if len(replicated) > 1 else None
    permuted = _permutation_test(strata, seed)
    if len(replicated) <= shift:
        return permuted
    return np.minimum(
        permuted / (1 - rules.F_TEST_SHARE), _f_test(replicated, spent) / rules.F_TEST_SHARE
    ).clip(max=1)


def _less_constants(
    values: np.ndarray, design: Design, environments: tuple[int, ...]
) -> np.ndarray:
    """Subtract each environment's effect in the additive model of time and environment."""
    own = (design.environment[:, None] == environments).astype(float)
    compared = own.any(axis=1)
    columns = np.c_[own, indicators(design.time)][compared]
    effects = np.linalg.lstsq(columns, values[:, compared].T)[0][: len(environments)]
    return values - (own @ effects).T


def _between(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the sum of squares between groups (samples, groups), for each series."""
    return (values @ groups) ** 2 @ (1 / groups.sum(axis=0))


def _permutation_test(strata: list[Stratum], seed: int) -> np.ndarray:
    # The statistic is a sum over times, so each time's shuffles can serve many permutations.
    labels = tuple(tuple(groups.argmax(axis=1).tolist()) for _, groups in strata)
    permuted = np.zeros((rules.PERMUTATIONS, len(strata[0][0])))
    for (values, groups), (shuffled, picks) in zip(strata, _shuffles(labels, seed), strict=True):
        squares = sum(
            ((shuffled == group).astype(float) @ values.T) ** 2 / size
            for group, size in enumerate(groups.sum(axis=0))
        )
        permuted += np.take(squares, picks, axis=0)
    observed = np.sum([_between(values, groups) for values, groups in strata], axis=0)
    # Relabellings that only swap whole groups tie with the data, up to rounding.
    return resampled_p_value(observed * (1 - 1e-9), permuted.T)


@lru_cache(maxsize=4)
def _shuffles(
    labels: tuple[tuple[int, ...], ...], seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each time's distinct shuffles of its labels, and the one that each permutation takes.

    They are kept, since every pair of environments in a balanced design has the same.
    """
    rng, found = np.random.default_rng(seed), []
    for own in labels:
        order = rng.random((_SHUFFLES_PER_TIME, len(own))).argsort(axis=1)
        shuffled = np.array(own, np.int16)[order]
        keys = shuffled.view(f"V{shuffled.strides[0]}")[:, 0]
        _, first, place = np.unique(keys, return_index=True, return_inverse=True)
        found.append((shuffled[first], place[rng.integers(len(order), size=rules.PERMUTATIONS)]))
    return found


def _f_test(strata: list[Stratum], spent: int) -> np.ndarray:
    """Judge each time by its own variance or by the pooled one, whichever is larger.

    `spent` degrees of freedom between the groups have been taken out already.
    """
    between = np.array([_between(values, groups) for values, groups in strata])
    within = np.array([(values**2).sum(axis=1) for values, _ in strata]) - between
    samples, groups = np.array([groups.shape for _, groups in strata]).T
    between_df, within_df = max((groups - 1).sum() - spent, 1), samples - groups
    variance = np.maximum(within / within_df[:, None], within.sum(axis=0) / within_df.sum())
    statistic = (between / variance.clip(1e-300)).sum(axis=0) / between_df
    return fdtrc(between_df, within_df.sum(), statistic)


def _partitions(groups: np.ndarray) -> int:
    """Count the ways to split the samples into unnamed groups of these sizes."""
    sizes = groups.sum(axis=0)
    alike = np.unique(sizes, return_counts=True)[1]
    return factorial(len(groups)) // prod(factorial(n) for n in [*sizes, *alike])
