"""Sampling a posterior with a few close modes, by laying them over one another.

NUTS seldom crosses between modes, so each chain would weigh them differently. Shares w_k(y), which
add up to 1, split the density p into a piece for each mode. Each piece is moved to the origin and
given unit curvature, by y_k = mode_k + root_k x, and the sampler draws x from their sum:

    q(x) = Σ_k p(y_k) w_k(y_k) det root_k

There the modes coincide. Choosing k in proportion to its term makes y_k a draw from p, even if
they were placed badly. This is Warp-U (Wang, Jones and Meng 2022, JASA 117: 835), with
softer shares. Distances are in the target's coordinates, which must be about white. A mode that no
chain has visited stays unknown.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayescycle.inference.mode import find_mode
from bayescycle.inference.sampling.coordinates import LogDensity, curvature
from bayescycle.parallel import map_chunks

_CLIMBS = 100
# The sampler passes freely between modes that are closer than this.
_SAME_MODE = 3.0
# Each mode costs a gradient at every step.
_MOST_MODES = 4
# The curvature at a flat top says little of its width.
_WIDEST = 3.0
# The shares are those of normals with this variance. Sharper ones would be walls to the sampler.
_SHARE_VARIANCE = 5.0
_DRAWS_PER_CHUNK = 250


def modes_under(density: LogDensity, draws: np.ndarray) -> np.ndarray:
    """Return the modes that draws (draws, coordinates) climb to, with the commonest first."""
    starts = draws[:: -(-len(draws) // _CLIMBS)]
    tops = np.array([x + find_mode(_from(x, density), len(x), tolerance=0.01)[0] for x in starts])
    modes: list[np.ndarray] = []
    while len(tops) and len(modes) < _MOST_MODES:
        same = np.array([np.linalg.norm(tops - top, axis=1) < _SAME_MODE for top in tops])
        commonest = same.sum(axis=1).argmax()
        modes.append(tops[commonest])
        tops = tops[~same[commonest]]
    return np.array(modes)


def _from(origin: np.ndarray, density: LogDensity) -> LogDensity:
    return lambda step: density(origin + step)


class Folded:
    """The density q, given the modes and a function that returns p for the use of one thread."""

    def __init__(self, for_thread: Callable[[], LogDensity], modes: np.ndarray) -> None:
        self._for_thread, self._modes = for_thread, modes
        roots, log_volumes = [], []
        for mode in modes:
            sizes, axes = curvature(_from(mode, for_thread()), len(mode))
            widths = sizes.clip(_WIDEST**-2) ** -0.5
            # The symmetric root turns no piece, so that their shapes stay alike.
            roots.append(axes * widths @ axes.T)
            log_volumes.append(np.log(widths).sum())
        self._roots, self._log_volumes = np.array(roots), np.array(log_volumes)

    def log_density(self) -> LogDensity:
        """Return log q and its gradient as a function, for the use of one chain."""
        terms_at = partial(self._terms, self._for_thread())

        def at(position: np.ndarray) -> tuple[float, np.ndarray]:
            _, terms, gradients = terms_at(position)
            if not np.isfinite(terms.max()):
                return -np.inf, np.zeros(len(position))
            total = np.logaddexp.reduce(terms)
            return float(total), np.exp(terms - total) @ np.matvec(self._roots, gradients)

        return at

    def fold(self, draws: np.ndarray) -> np.ndarray:
        """Return the x of each of p's draws, through the nearest mode."""
        nearest, folded = self._log_shares(draws).argmax(axis=1), np.empty_like(draws)
        for k, (mode, root) in enumerate(zip(self._modes, self._roots, strict=True)):
            folded[nearest == k] = np.linalg.solve(root, (draws[nearest == k] - mode).T).T
        return folded

    def unfold(self, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a draw of p for each of q's."""
        # The largest of the log terms plus Gumbel noise is a choice in proportion to the terms.
        noise = rng.gumbel(size=(len(positions), len(self._modes)))

        def choose(some: slice) -> list[np.ndarray]:
            each = map(partial(self._terms, self._for_thread()), positions[some])
            pairs = zip(each, noise[some], strict=True)
            return [points[np.argmax(terms + own)] for (points, terms, _), own in pairs]

        return np.concatenate(map_chunks(choose, len(positions), _DRAWS_PER_CHUNK))

    def _terms(self, density: LogDensity, position: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each y_k, the log of its term, and the gradient of that in y_k."""
        points = self._modes + self._roots @ position
        values, gradients = map(np.array, zip(*map(density, points), strict=True))
        # One piece may be far out in its tails, and must not spoil the others.
        failed = ~np.isfinite(values + gradients.sum(axis=1))
        values[failed], gradients[failed] = -np.inf, 0.0
        log_shares = self._log_shares(points)
        by_share = (self._modes - np.exp(log_shares) @ self._modes) / _SHARE_VARIANCE
        return points, values + log_shares.diagonal() + self._log_volumes, gradients + by_share

    def _log_shares(self, points: np.ndarray) -> np.ndarray:
        """Return log w, as (points, modes)."""
        nearness = (points @ self._modes.T - (self._modes**2).sum(axis=1) / 2) / _SHARE_VARIANCE
        return nearness - np.logaddexp.reduce(nearness, axis=1, keepdims=True)
