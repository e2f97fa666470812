"""A grid over period and σ, on which a whole genome is scored by one matrix product."""

from typing import NamedTuple

import numpy as np

from bayescycle.compiling import compiled
from bayescycle.curves.wave_table import WaveTable, interpolate_each
from bayescycle.parallel import map_chunks

# A penalty RIDGE × K² keeps a wave that has died away from fitting noise with an absurd amplitude.
RIDGE = 1e-10
_DAMPING_STEP = 0.6
_VALUES_PER_CHUNK = 50_000


class WaveGrid(NamedTuple):
    """Nodes so close that the nearest one explains nearly as much as any wave between them."""

    nodes: np.ndarray  # node × (log(2π/T), damping)
    neighbours: np.ndarray  # node × 4
    waves: np.ndarray  # sample × 2 × node: orthonormal, and orthogonal to the nuisance
    nuisance: np.ndarray  # column × sample: orthonormal


def lay_grid(
    table: WaveTable, periods: tuple[float, float], max_sigma: float, nuisance: np.ndarray
) -> WaveGrid:
    """Cover the ranges of period and σ with rows of equal σ. `nuisance` is orthonormal."""
    top = table.damping(max_sigma)
    dampings = np.linspace(0, top, int(np.ceil(top / _DAMPING_STEP)) + 1)
    rows = [log_frequencies(periods, np.ptp(table.times), sigma) for sigma in table.sigma(dampings)]
    sizes = [len(row) for row in rows]
    starts = np.cumsum([0, *sizes])

    def nearest(row: int, targets: np.ndarray) -> np.ndarray:
        row = min(max(row, 0), len(rows) - 1)
        return starts[row] + np.abs(rows[row] - targets[:, None]).argmin(axis=1)

    neighbours = []
    for index, row in enumerate(rows):
        padded = np.pad(row, 1, mode="edge")
        beside = [nearest(index, padded[:-2]), nearest(index, padded[2:])]
        neighbours.append(np.c_[*beside, nearest(index - 1, row), nearest(index + 1, row)])
    nodes = np.c_[np.concatenate(rows), np.repeat(dampings, sizes)]
    waves = _orthonormal_waves(table, nodes, nuisance)
    return WaveGrid(nodes, np.concatenate(neighbours), waves, nuisance.T.copy())


def log_frequencies(periods: tuple[float, float], span: float, sigma: float) -> np.ndarray:
    """Return values of log(2π/T) across a range of periods, spaced as finely as data resolve them.

    A lasting wave needs six nodes for each cycle that fits in the span. One that fades is seen
    for fewer cycles, and needs fewer.
    """
    low, high = np.log(2 * np.pi / np.array(periods[::-1]))
    nodes = [low]
    while nodes[-1] < high:
        cycles = np.exp(nodes[-1]) * span / (2 * np.pi)
        nodes.append(min(nodes[-1] + min(max(1 / (6 * cycles), sigma / 2), 0.15), high))
    return np.array(nodes)


def explained(grid: WaveGrid, values: np.ndarray) -> np.ndarray:
    """Return the sum of squares that each node's wave explains in each series, beyond nuisance."""
    seen, columns = ~np.isnan(values), grid.nuisance
    gapped = ~seen.all(axis=1)
    # A series with gaps has its own basis, which is orthonormal over the samples that it has.
    grams = (columns * seen[gapped, None]) @ columns.T + 1e-14 * np.eye(len(columns))
    bases = np.linalg.inv(np.linalg.cholesky(grams)) @ columns
    residuals = np.where(seen, values, 0)
    baselines = residuals @ columns.T @ columns
    baselines[gapped] = np.vecmat(np.matvec(bases, residuals[gapped]), bases) * seen[gapped]
    projections = (residuals - baselines) @ grid.waves.reshape(values.shape[1], -1)
    scores = np.empty((len(values), len(grid.nodes)))
    _score_series(grid.waves, bases, seen, projections.reshape(len(values), 2, -1), scores)
    return scores


def orthonormal_pairs(pairs: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Make each pair of (pairs, 2, samples) orthonormal, and orthogonal to an orthonormal basis."""
    rows = pairs.reshape(-1, pairs.shape[-1])
    pairs = (rows - rows @ nuisance @ nuisance.T).reshape(pairs.shape)
    return np.linalg.inv(np.linalg.cholesky(pairs @ pairs.mT + RIDGE * np.eye(2))) @ pairs


def _orthonormal_waves(table: WaveTable, nodes: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    waves = np.empty((len(table.times), 2, len(nodes)))

    def fill(some: slice) -> None:
        values = interpolate_each(table, *nodes[some].T.copy())[:, 0]
        waves[..., some] = orthonormal_pairs(values, nuisance).T

    map_chunks(fill, len(nodes), _VALUES_PER_CHUNK // len(table.times))
    return waves


@compiled
def _score_series(
    waves: np.ndarray,
    bases: np.ndarray,
    seen: np.ndarray,
    projections: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Turn projections into sums of squares.

    A complete series has the identity as the Gram matrix of each pair of waves. Gaps subtract
    their own rows, and the part of the waves that the series' own nuisance basis then explains.
    """
    samples, _, nodes = waves.shape
    gram, overlap, gapped = np.empty((3, nodes)), np.empty((2, nodes)), 0
    for series in range(len(seen)):
        if seen[series].all():
            for node in range(nodes):
                x, y = projections[series, 0, node], projections[series, 1, node]
                scores[series, node] = x * x + y * y
            continue
        gram[0], gram[1], gram[2] = 1 + RIDGE, 0.0, 1 + RIDGE
        for sample in range(samples):
            if not seen[series, sample]:
                _subtract_products(gram, waves[sample])
        for column in bases[gapped]:
            overlap[:] = 0
            for sample in range(samples):
                if not seen[series, sample]:
                    for part in range(2):
                        for node in range(nodes):
                            overlap[part, node] += waves[sample, part, node] * column[sample]
            _subtract_products(gram, overlap)
        gapped += 1
        for node in range(nodes):
            xx, xy, yy = gram[0, node], gram[1, node], gram[2, node]
            x, y = projections[series, 0, node], projections[series, 1, node]
            determinant = max(xx * yy - xy * xy, RIDGE**2)
            scores[series, node] = (yy * x * x - 2 * xy * x * y + xx * y * y) / determinant


@compiled
def _subtract_products(gram: np.ndarray, pairs: np.ndarray) -> None:
    for node in range(gram.shape[1]):
        x, y = pairs[0, node], pairs[1, node]
        gram[0, node] -= x * x
        gram[1, node] -= x * y
        gram[2, node] -= y * y
