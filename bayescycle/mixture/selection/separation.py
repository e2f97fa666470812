"""Measures of a clustering that do not lean on its likelihood."""

import numpy as np

from bayescycle.linear.regression import span
from bayescycle.mixture import rules
from bayescycle.mixture.estimation.likelihood import EStep

_STEPS = 5


def separated(e_step: EStep, depth: float = 1.0) -> np.ndarray:
    """Return whether the genes thin out between each cluster and every other one.

    Genes are counted in windows along the line between two centres. A dip is a window that holds
    clearly fewer than those at both ends. It must show among the genes near that line, and among
    those of the two clusters, since the line can cut across a bend in a continuum. It may hold
    at most the share `depth` of the emptier end.
    """
    if len(e_step.means) == 1:
        return np.zeros(1, bool)
    whitener = e_step.whitening.whitener / np.exp(e_step.parameters.covariance[0])
    turn = np.linalg.svd((e_step.means[1:] - e_step.means[0]) @ whitener.T, full_matrices=False)[2]
    axes = turn @ whitener
    points, centres = axes @ e_step.values.T, e_step.means @ axes.T
    apart = np.ones(len(centres), bool)
    for j, centre in enumerate(centres):
        offsets = points - centre[:, None]
        squares, lengths = (offsets**2).sum(axis=0), np.linalg.norm(centres - centre, axis=1)
        others = (k for k in lengths.argsort() if k != j)
        own = e_step.labels == j
        apart[j] = all(
            _dip(offsets, squares, centres[k] - centre, own | (e_step.labels == k)) < depth
            for k in others
        )
    return apart


def _dip(offsets: np.ndarray, squares: np.ndarray, line: np.ndarray, members: np.ndarray) -> float:
    length = max(float(np.linalg.norm(line)), 1e-12)
    along = line @ offsets / length
    windows = np.rint(along / length * _STEPS)
    inside = np.flatnonzero((windows >= 0) & (windows <= _STEPS))
    if not len(inside):
        return 1.0
    windows, across = windows[inside].astype(int), squares[inside] - along[inside] ** 2
    near = np.exp(-np.minimum((across - across.min()) / (2 * rules.DIP_TUBE_RADIUS**2), 60))
    return max(_depth(windows, near), _depth(windows, members[inside].astype(float)))


def _depth(windows: np.ndarray, weights: np.ndarray) -> float:
    """Return the emptiest window over the emptier end, or 1 if chance could explain that."""
    counts, variances = (np.bincount(windows, w, _STEPS + 1) for w in (weights, weights**2))
    end, dip = _STEPS * (counts[-1] < counts[0]), 1 + counts[1:-1].argmin()
    clear = counts[end] - counts[dip] > rules.DIP_LEAST_Z * np.sqrt(variances[end] + variances[dip])
    return counts[dip] / counts[end] if clear else 1.0


def spacings(e_step: EStep) -> np.ndarray:
    """Return the distance between each two clusters' curves, in SDs of the noise."""
    centres = e_step.means @ e_step.whitening.whitener.T / np.exp(e_step.parameters.covariance[0])
    distances = np.linalg.norm(centres[:, None] - centres, axis=-1)
    np.fill_diagonal(distances, np.inf)
    return distances


def explained(e_step: EStep) -> float:
    """Return the share of the variance between genes that their clusters' curves explain."""
    values, means, layout = e_step.values, e_step.means, e_step.likelihood.structure.layout
    if layout.baseline.shape[1] > 1 or (layout.centred and e_step.shifts is not None):
        axes = span(layout.baseline)
        values, means = (part - part @ axes @ axes.T for part in (values, means))
    centre, squares = np.ones(len(values)) @ values / len(values), np.vdot(values, values)
    residuals = means.take(e_step.labels, axis=0)
    residuals -= values
    # What a sample adds to every gene is no variation between them.
    residuals -= np.ones(len(values)) @ residuals / len(values)
    return float(1 - np.vdot(residuals, residuals) / (squares - len(values) * centre @ centre))


def adjusted_rand(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    """Return the adjusted Rand index of two labellings, of genes that each stand for `weights`."""
    width = second.max() + 1
    cells = np.bincount(first * width + second, weights, (first.max() + 1) * width)
    table = cells.reshape(-1, width)
    both, rows, columns, everything = (
        np.sum(n * (n - 1)) for n in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    chance = rows * columns / everything
    most = (rows + columns) / 2 - chance
    return float((both - chance) / most) if most > 1e-9 * everything else 1.0
