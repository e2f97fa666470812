"""Compiled descent of the sum of squares over period and σ, from the peaks of a grid.

Given those two, the model is linear. So each step solves for the other parameters exactly
(variable projection), and the search is in two dimensions however many genes share it.
"""

import numpy as np

from bayescycle.compiling import compiled
from bayescycle.curves.wave_table import WaveTable, interpolate
from bayescycle.periods.estimation.grid import RIDGE, WaveGrid

# A peak of the grid can hide the optimum only if it explains nearly as much as the best one.
_RIVAL_SHARE = 0.85
_TOLERANCE = 1e-11
_MAX_STEPS = 60


@compiled
def descend_groups(
    table: WaveTable,
    grid: WaveGrid,
    groups: np.ndarray,
    scores: np.ndarray,
    optima: np.ndarray,
    linear: np.ndarray,
) -> None:
    """Fit each group of series, which shares a period and σ.

    Fills `optima` with log(2π/T) and the damping, and `linear` with each series' coefficients (of
    the nuisance columns, then of the wave's real and imaginary parts) and sum of squares.
    """
    waves = np.zeros((3, 2, len(table.times)))
    work = np.zeros((len(grid.nuisance) + 5, len(table.times) + 2))
    for group in range(len(groups)):
        series, score, out = groups[group], scores[group], linear[group]
        cut = 0.0
        for node in range(len(score)):
            cut = max(cut, _RIVAL_SHARE * score[node])
        least = np.inf
        for node in range(len(score)):
            if score[node] >= cut and _is_peak(grid, score, node):
                x, y, sse = _descend(table, grid, node, series, waves, work, out)
                if sse < least:
                    least, optima[group, 0], optima[group, 1] = sse, x, y
        _profile(table, grid, optima[group, 0], optima[group, 1], series, waves, work, out)


@compiled
def _is_peak(grid: WaveGrid, score: np.ndarray, node: int) -> bool:
    for side in range(4):
        other = grid.neighbours[node, side]
        # The tie-break leaves a flat series one peak rather than all.
        if score[other] > score[node] or (score[other] == score[node] and other < node):
            return False
    return True


@compiled
def _descend(
    table: WaveTable,
    grid: WaveGrid,
    node: int,
    series: np.ndarray,
    waves: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> tuple[float, float, float]:
    """BFGS within the grid's bounds. Gauss–Newton alone crawls on genes that are mostly noise."""
    x_low, x_high, y_high = grid.nodes[0, 0], grid.nodes[-1, 0], grid.nodes[-1, 1]
    x, y = grid.nodes[node, 0], grid.nodes[node, 1]
    x_reach = grid.nodes[grid.neighbours[node, 1], 0] - grid.nodes[grid.neighbours[node, 0], 0]
    sse, gx, gy, hxx, hxy, hyy = _profile(table, grid, x, y, series, waves, work, out)
    hxx, hyy = hxx * (1 + 1e-6) + 1e-200, hyy * (1 + 1e-6) + 1e-200
    length = 1.0
    for _ in range(_MAX_STEPS):
        determinant = hxx * hyy - hxy * hxy
        dx, dy = (hxy * gy - hyy * gx) / determinant, (hxy * gx - hxx * gy) / determinant
        x_edge, y_edge = _blocked(x, -gx, x_low, x_high), _blocked(y, -gy, 0.0, y_high)
        if x_edge or y_edge or _blocked(x, dx, x_low, x_high) or _blocked(y, dy, 0.0, y_high):
            # Slide along the free axis that promises more.
            x_gain, y_gain = 0 if x_edge else gx * gx / hxx, 0 if y_edge else gy * gy / hyy
            dx = -gx / hxx if x_gain > y_gain else 0.0
            dy = -gy / hyy if x_gain <= y_gain and not y_edge else 0.0
        if not -length * (gx * dx + gy * dy) > _TOLERANCE * sse:
            break
        scale = length / max(1.0, abs(dx) / (x_reach + 1e-100), abs(dy))
        dx = min(max(x + scale * dx, x_low), x_high) - x
        dy = min(max(y + scale * dy, 0.0), y_high) - y
        new_sse, new_gx, new_gy, _, _, _ = _profile(
            table, grid, x + dx, y + dy, series, waves, work, out
        )
        if not new_sse < sse:
            length /= 4
            continue
        ux, uy = new_gx - gx, new_gy - gy
        vx, vy = hxx * dx + hxy * dy, hxy * dx + hyy * dy
        seen, expected = ux * dx + uy * dy, vx * dx + vy * dy
        if seen < 0.2 * expected:
            # Powell's damping keeps the curvature positive where the surface is not convex.
            mix = 0.8 * expected / (expected - seen)
            ux, uy, seen = mix * ux + (1 - mix) * vx, mix * uy + (1 - mix) * vy, 0.2 * expected
        hxx += ux * ux / seen - vx * vx / expected
        hxy += ux * uy / seen - vx * vy / expected
        hyy += uy * uy / seen - vy * vy / expected
        x, y, sse, gx, gy, length = x + dx, y + dy, new_sse, new_gx, new_gy, 1.0
    return x, y, sse


@compiled
def _blocked(position: float, direction: float, low: float, high: float) -> bool:
    return (position <= low + 1e-12 and direction <= 0) or (
        position >= high - 1e-12 and direction >= 0
    )


@compiled
def _profile(
    table: WaveTable,
    grid: WaveGrid,
    x: float,
    y: float,
    series: np.ndarray,
    waves: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> tuple[float, float, float, float, float, float]:
    """Return the least sum of squares at (x, y), half its gradient and its Gauss–Newton Hessian.

    The rows of `work` are the nuisance columns, the wave's two parts, the series, and the fitted
    curve's two derivatives. Gaps are zeros, and the last two columns are the ridge's
    pseudo-observations.
    """
    interpolate(table, x, y, waves)
    size, wave = len(table.times), len(grid.nuisance)
    data, by_x, by_y = wave + 2, wave + 3, wave + 4
    loadings = np.empty((len(work), data))
    sse = gx = gy = hxx = hxy = hyy = 0.0
    for gene in range(len(series)):
        values = series[gene]
        for row in range(data + 1):
            source = (
                grid.nuisance[row] if row < wave else waves[0, row - wave] if row < data else values
            )
            for sample in range(size):
                work[row, sample] = 0.0 if np.isnan(values[sample]) else source[sample]
        work[:, size:] = 0.0
        work[wave, size] = work[wave + 1, size + 1] = np.sqrt(RIDGE)
        # Without gaps, the nuisance columns are orthonormal as they stand.
        ready = 0 if np.isnan(values.sum()) else wave
        for row in range(ready):
            loadings[row, :row], loadings[row, row] = 0.0, 1.0
        _orthogonalise(work, loadings, ready, data + 1)
        for column in range(data - 1, -1, -1):
            out[gene, column] = loadings[data, column]
            for later in range(column + 1, data):
                out[gene, column] -= loadings[later, column] * out[gene, later]
        for axis in range(2):
            for sample in range(size):
                derivative = out[gene, wave] * waves[axis + 1, 0, sample]
                derivative += out[gene, wave + 1] * waves[axis + 1, 1, sample]
                work[by_x + axis, sample] = 0.0 if np.isnan(values[sample]) else derivative
        _orthogonalise(work, loadings, by_x, by_y + 1)
        out[gene, data] = _dot(work, data, data)
        sse += out[gene, data]
        gx, gy = gx - _dot(work, data, by_x), gy - _dot(work, data, by_y)
        hxx, hxy = hxx + _dot(work, by_x, by_x), hxy + _dot(work, by_x, by_y)
        hyy += _dot(work, by_y, by_y)
    return sse, gx, gy, hxx, hxy, hyy


@compiled
def _orthogonalise(work: np.ndarray, loadings: np.ndarray, start: int, stop: int) -> None:
    """Gram–Schmidt: take the regressors out of some rows. The diagonal holds squared norms."""
    regressors = loadings.shape[1]
    for row in range(start, stop):
        for regressor in range(min(row, regressors)):
            loading = _dot(work, row, regressor) / loadings[regressor, regressor]
            loadings[row, regressor] = loading
            for column in range(work.shape[1]):
                work[row, column] -= loading * work[regressor, column]
        if row < regressors:
            loadings[row, row] = _dot(work, row, row) + 1e-200


@compiled
def _dot(work: np.ndarray, first: int, second: int) -> float:
    total = 0.0
    for column in range(work.shape[1]):
        total += work[first, column] * work[second, column]
    return total
