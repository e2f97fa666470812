"""What is asked of each gene: whether it responds, differs, or differs by more than a constant."""

from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from bayescycle.data.arms import factor_levels
from bayescycle.linear.regression import indicators, span
from bayescycle.mixture.genes.curves import GeneCurves

TESTS = ("time", "environment", "interaction")


@dataclass(frozen=True, eq=False)
class Difference:
    """A curve that is zero under a hypothesis: `rows` give it at `times` from the coefficients."""

    times: np.ndarray
    rows: np.ndarray

    @property
    def from_start(self) -> "Difference":
        """The same curve less its first value."""
        return Difference(self.times, self.rows - self.rows[:1])


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A null hypothesis about the coefficients of `GeneCurves`.

    Attributes
    ----------
    test, environment, other_environment : str
        Its name in the table. Differences are the other environment less the first.
    contrasts : array, shape (constraints, coefficients)
    differences : tuple of Difference
        The curves on which its effect is measured.
    null_columns : array, shape (cells, columns), or None
        The model that it leaves, where fitting that is quicker than testing the contrasts.
    """

    test: str
    environment: str
    other_environment: str
    contrasts: np.ndarray
    differences: tuple[Difference, ...]
    null_columns: np.ndarray | None = None


def hypotheses(curves: GeneCurves) -> list[Hypothesis]:
    """Return the tests of all arms together, then of any factors, then of each pair."""
    names = curves.arms.names
    unit = np.eye(len(names))
    changes = tuple(_difference(curves, arm).from_start for arm in unit)
    levels = unit[curves.arm]
    time = Hypothesis("time", "", "", _contrasts(curves, levels), changes, _merged(curves, levels))
    pairs = [
        _same_curve(curves, (unit[arm] - unit[0])[None], names[0], names[arm])
        for arm in range(1, len(names))
    ]
    if len(pairs) <= 1:
        return [time, *(test for pair in pairs for test in pair)]
    overall = [
        _hypothesis(curves, test, null, tuple(pair[k].differences[0] for pair in pairs))
        for k, (test, null) in enumerate(
            [("environment", curves.basis), ("interaction", np.c_[curves.basis, levels])]
        )
    ]
    return [time, *overall, *_factorial(curves), *(test for pair in pairs for test in pair)]


def _same_curve(
    curves: GeneCurves, weights: np.ndarray, first: str, second: str
) -> tuple[Hypothesis, Hypothesis]:
    """The hypotheses that each row's weighted sum of the arms' curves is 0, and is a constant."""
    involved = weights.any(axis=0)
    points = involved[curves.arm]
    allowed = np.zeros((len(involved), involved.sum() - np.linalg.matrix_rank(weights)))
    allowed[involved] = _complement(weights[:, involved].T)
    same = (allowed[curves.arm, :, None] * curves.basis[:, None]).reshape(len(points), -1)
    shifted = np.c_[same, indicators(curves.arm)[:, involved]]
    sums = tuple(_difference(curves, row) for row in weights)
    changes = tuple(each.from_start for each in sums)
    return (
        _hypothesis(curves, "environment", same, sums, points, (first, second)),
        _hypothesis(curves, "interaction", shifted, changes, points, (first, second)),
    )


def _factorial(curves: GeneCurves) -> list[Hypothesis]:
    """Each factor's main effect and its change with time, and the interaction of each two.

    Each is averaged over those levels of the other factors at which all that it needs was sampled.
    """
    names = curves.arms.names
    factors = {
        header + " (factor)" * (header in TESTS): [level[name] for name in names]
        for header, level in factor_levels(curves.design).items()
    }
    factors = {header: own for header, own in factors.items() if len(set(own)) > 1}
    found = []
    for term in [*combinations(factors, 1), *combinations(factors, 2)] * (len(factors) > 1):
        weights = _term_weights(factors, term)
        if not len(weights):
            continue
        levels = list(dict.fromkeys(factors[term[0]]))
        first, second = levels if len(term) == 1 and len(levels) == 2 else ("", "")
        main, with_time = _same_curve(curves, weights, first, second)
        found.append(replace(main, test=":".join(term)))
        if len(term) == 1:
            found.append(replace(with_time, test=f"{term[0]}:time"))
    return found


def _term_weights(factors: dict[str, list[str]], term: tuple[str, ...]) -> np.ndarray:
    """The weights of the arms in each difference, or difference of differences, from the first."""
    arms = list(zip(*factors.values(), strict=True))
    others = [
        [level for h, level in zip(factors, arm, strict=True) if h not in term] for arm in arms
    ]
    strata = indicators(np.array([others.index(other) for other in others])).T
    rows = []
    for levels in product(*(list(dict.fromkeys(factors[header]))[1:] for header in term)):
        signs = np.ones(len(arms))
        for header, level in zip(term, levels, strict=True):
            signs *= [(own == level) - (own == factors[header][0]) for own in factors[header]]
        complete = strata[strata @ np.abs(signs) == 2 ** len(term)]
        if len(complete):
            rows.append(signs * complete.mean(axis=0))
    return np.array(rows)


def _hypothesis(
    curves: GeneCurves,
    test: str,
    null: np.ndarray,
    differences: tuple[Difference, ...],
    points: np.ndarray | None = None,
    pair: tuple[str, str] = ("", ""),
) -> Hypothesis:
    """The hypothesis that the curves, at some `points` or all, are in the span of `null`."""
    contrasts = _contrasts(curves, null, points)
    if points is not None and not any(len(each.times) for each in differences):
        contrasts = contrasts[:0]  # One curve through separate stretches of time shows nothing.
    merged = _merged(curves, null) if len(contrasts) and (points is None or points.all()) else None
    return Hypothesis(test, *pair, contrasts, differences, merged)


def _contrasts(
    curves: GeneCurves, null: np.ndarray, points: np.ndarray | None = None
) -> np.ndarray:
    used = slice(None) if points is None else points
    return span((_complement(null[used]).T @ curves.columns[curves.cell[used]]).T).T


def _merged(curves: GeneCurves, null: np.ndarray) -> np.ndarray:
    """Columns over the points as columns over the cells, where a control has only one value."""
    _, first, cell = np.unique(curves.cell, return_index=True, return_inverse=True)
    clashes = null - null[first][cell]
    tied = np.abs(clashes).max(axis=0) > 1e-10
    return np.c_[null[:, ~tied], null[:, tied] @ _complement(clashes[:, tied].T)][first]


def _difference(curves: GeneCurves, weights: np.ndarray) -> Difference:
    arms = np.flatnonzero(weights)
    times = curves.times_of(arms)
    return Difference(times, np.sum([weights[a] * curves.at(int(a), times) for a in arms], axis=0))


def _complement(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis of all that is orthogonal to the columns."""
    axes = span(columns)
    return np.linalg.qr(axes, mode="complete")[0][:, axes.shape[1] :]
