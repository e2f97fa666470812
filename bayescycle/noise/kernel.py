"""The kernel-smoothed covariance of Wang et al. (2012, Eq. 6)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import ClassVar

import numpy as np

from bayescycle.curves.scales import typical_gap
from bayescycle.data.design import Design
from bayescycle.noise.base import seen
from bayescycle.noise.factors import Contrasts
from bayescycle.noise.scoring import Factorise, profile
from bayescycle.noise.simple import FreeCovariance, free_form, visible_cells

# Lags are pooled on a grid this much finer than the bandwidth, which keeps long series cheap. The
# ratio is irrational so that no round lag sits on the edge of a bin.
_BINS_PER_BANDWIDTH = 16 * np.e
_COMPLETION_ROUNDS = 12


@dataclass(frozen=True)
class KernelCovariance(FreeCovariance):
    """The covariance at a time lag is the Gaussian-weighted mean of residual products at like lags.

    Each environment, and each pair of environments, has its own function of the lag. Lag 0 is kept
    apart, since measurement noise makes the covariance jump there. The estimate is projected onto
    positive definite matrices, counts as the trace of its smoother in AIC and BIC, and is held
    fixed when sampling.

    Parameters
    ----------
    bandwidth : float, optional
        The kernel's SD, in the data's unit of time. By default, half the median gap between times.
    """

    bandwidth: float | None = None
    fixed: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._check_positive_or_none("bandwidth")

    @classmethod
    def text_name(cls) -> str:
        return "kernel" if cls is KernelCovariance else super().text_name()

    def update(
        self,
        parameters: np.ndarray,
        design: Design,
        scatter: np.ndarray,
        free: np.ndarray | None = None,
        steps: int = 1,
        weights: np.ndarray | None = None,
        factorise: Factorise | None = None,
    ) -> np.ndarray:
        """Return the estimate at its best scale, unless the current parameters fit better."""
        options = [parameters, self.estimate(design, scatter, free)]
        factorise = factorise or partial(self.factorise, Contrasts(design, free, weights))
        fits = [profile(factorise, option, scatter) for option in options]
        best = int(fits[1].misfit <= fits[0].misfit)
        return np.append(np.log(fits[best].scale) / 2, options[best][1:])

    def estimate(
        self, design: Design, scatter: np.ndarray, free: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the parameters of the smoothed estimate itself."""
        projector = np.eye(len(design)) - (0 if free is None else free @ free.T)
        products = seen(scatter, projector)
        total = np.trace(products)
        average = (design.membership / design.membership.sum(axis=0)).T
        own = 0.0
        if design.replicated:
            within = np.trace(products - design.membership @ average @ products)
            own = max(within / (len(design) - len(design.cells)), 1e-10 * total)
        visible = average @ projector @ design.membership
        products = seen(products, average) - own * seen(average @ average.T, visible)

        # Removing a gene's level distorts the products. Each round restores what the current
        # estimate says was removed.
        smoothers = list(self._smoothers(design.cells))
        shared = np.zeros_like(products)
        for _ in range(_COMPLETION_ROUNDS):
            completed = products + shared - seen(shared, visible)
            for rows, columns, bins, weights in smoothers:
                smooth = weights @ np.bincount(bins, completed[rows, columns])
                shared[rows, columns] = shared[columns, rows] = smooth[bins]

        # The likelihood ignores the hidden directions: keep them from looking negative.
        variance = total / np.trace(projector)
        hidden = np.eye(len(shared)) - visible
        values, vectors = np.linalg.eigh(shared + variance * len(shared) * hidden @ hidden.T)
        floor = max(-values[0], 1e-3 * variance)
        return free_form((vectors * values.clip(floor)) @ vectors.T, own)

    def count(self, design: Design, free: np.ndarray | None = None) -> int:
        smoothers = self._smoothers(design.cells)
        trace = sum(weights.diagonal() @ np.bincount(bins) for *_, bins, weights in smoothers)
        hidden = len(design.cells) - visible_cells(design, free)
        return max(round(trace) - hidden * (hidden + 1) // 2, 1) + design.replicated

    def _smoothers(self, cells: Design) -> Iterator[tuple[np.ndarray, ...]]:
        """For each pair of environments: its entries, their lag bins, and the bins' weights."""
        bandwidth = self.bandwidth or typical_gap(cells.all_times) / 2
        pairs = np.triu(np.ones((len(cells), len(cells)), bool))
        for first, second in combinations_with_replacement(range(len(cells.names)), 2):
            block = (cells.environment == first)[:, None] & (cells.environment == second)
            rows, columns = np.nonzero(block & pairs)
            lag = np.abs(cells.times[rows] - cells.times[columns]) / bandwidth
            grid, bins = np.unique(np.ceil(lag * _BINS_PER_BANDWIDTH), return_inverse=True)
            weights = np.exp(-(((grid[:, None] - grid) / _BINS_PER_BANDWIDTH) ** 2) / 2)
            weights *= (grid == 0)[:, None] == (grid == 0)
            yield rows, columns, bins, weights / (weights @ np.bincount(bins))[:, None]
