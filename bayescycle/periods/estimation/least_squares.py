"""Global least squares for f(t) = baseline + Re(K exp(iφ) c(t)), without starting values.

The baseline is a combination of nuisance columns: by default the paper's trend, a + bt.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bayescycle.curves.wave_table import WaveTable, tabulate
from bayescycle.inference.circular import wrap_phase
from bayescycle.parallel import map_chunks
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.descent import descend_groups
from bayescycle.periods.estimation.grid import WaveGrid, explained, lay_grid

_SCORES_PER_CHUNK = 400_000


@dataclass(frozen=True)
class WaveFits:
    """The parameters and the sum of squared residuals of each series.

    `baseline` has a last axis more than the rest, with the coefficient of each nuisance column.
    """

    amplitude: np.ndarray
    period: np.ndarray
    sigma: np.ndarray
    phase: np.ndarray
    baseline: np.ndarray
    sse: np.ndarray

    @property
    def intercept(self) -> np.ndarray:
        """The a of the default baseline."""
        return self.baseline[..., 0]

    @property
    def slope(self) -> np.ndarray:
        """The b of the default baseline."""
        return self.baseline[..., 1]


def fit_each(
    times: np.ndarray, values: np.ndarray, bounds: Bounds, nuisance: np.ndarray | None = None
) -> WaveFits:
    """Fit every series of `values` (... × samples, gaps as NaN) with its own period and σ."""
    fits = fit_shared(times, values[..., None, :], bounds, nuisance)
    return WaveFits(**{name: x.squeeze(values.ndim - 1) for name, x in vars(fits).items()})


def fit_shared(
    times: np.ndarray, values: np.ndarray, bounds: Bounds, nuisance: np.ndarray | None = None
) -> WaveFits:
    """Fit `values` (... × genes × samples, gaps as NaN) with one period and σ for the genes.

    Leading axes hold separate problems, such as the replicates of a bootstrap. `nuisance` is
    (samples, columns), of full rank.
    """
    # Working in units of the shortest period makes the search the same in any unit of time.
    unit = bounds.period[0]
    nuisance = np.vander(times, 2, increasing=True) if nuisance is None else nuisance
    basis, triangle = np.linalg.qr(nuisance)
    table, grid = _prepare(
        tuple(times / unit), bounds.period[1] / unit, bounds.sigma, basis.tobytes()
    )
    groups = np.array(values, float, order="C").reshape(-1, *values.shape[-2:])
    optima = np.zeros((len(groups), 2)) + grid.nodes[0]
    linear = np.empty((*groups.shape[:2], len(triangle) + 3))

    def fit_chunk(chunk: slice) -> None:
        series = groups[chunk]
        scores = explained(grid, series.reshape(-1, len(times)))
        scores = scores.reshape(*series.shape[:2], -1).sum(axis=1)
        descend_groups(table, grid, series, scores, optima[chunk], linear[chunk])

    if groups.size:
        map_chunks(fit_chunk, len(groups), _SCORES_PER_CHUNK // len(grid.nodes) // groups.shape[1])
    shape = values.shape[:-1]
    linear = linear.reshape(*shape, len(triangle) + 3)
    real, imaginary, sse = np.moveaxis(linear[..., -3:], -1, 0)
    log_frequency, damping = optima.repeat(shape[-1], axis=0).T.reshape(2, *shape)
    return WaveFits(
        amplitude=np.hypot(real, imaginary),
        period=(unit * 2 * np.pi / np.exp(log_frequency)).clip(*bounds.period),
        sigma=table.sigma(damping.clip(0)).clip(max=bounds.sigma),
        phase=wrap_phase(np.arctan2(-imaginary, real)),
        baseline=linear[..., :-3] @ np.linalg.inv(triangle).T,
        sse=sse,
    )


@lru_cache(maxsize=4)
def _prepare(
    times: tuple[float, ...], longest: float, max_sigma: float, nuisance: bytes
) -> tuple[WaveTable, WaveGrid]:
    # Slower waves cost next to nothing, and let the searches of narrower ranges share one table.
    table = tabulate(times, (1.0, max(longest, 2 * np.ptp(times))), max_sigma)
    columns = np.frombuffer(nuisance).reshape(len(times), -1)
    return table, lay_grid(table, (1.0, longest), max_sigma, columns)
