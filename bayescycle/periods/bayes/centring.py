"""The sampler's coordinates when each gene has its own period and σ.

Besides its rhythm, a weak gene's posterior has a plateau: waves that fade within hours, and so fit
at almost any period. Two things make that slow to cross, and each has a change of variables here.
Both are set up from the start of the chains. That affects only their speed, since the Jacobians
are exact.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from bayescycle.noise.autoregression import Lags
from bayescycle.periods.bayes.layout import Layout
from bayescycle.periods.estimation.likelihood import serial_noise
from bayescycle.periods.estimation.shared_noise import loadings, own_precision
from bayescycle.periods.estimation.trajectory import WAVES

# Keeps P invertible for a wave that has faded before the first sample.
_LEAST_POWER = 1e-8
# In standard errors. A Cauchy distribution this wide is nearly flat across the rhythm's peak.
_FUNNEL_WIDTH = 2.0


class Funnel(NamedTuple):
    """Each gene's period, as a quantile of a Cauchy distribution that widens with its σ.

    Steps that suit the rhythm's narrow peak would be a slow random walk on the plateau. The sampler
    moves the logit of the quantile instead, in which both are about as wide. Once σ passes
    `fading`, the wave ends before the samples do, and its period's variance grows as σ³.
    """

    low: Any
    high: Any
    centre: Any
    width: Any
    fading: Any

    @classmethod
    def of(cls, layout: Layout) -> Self:
        """Set up that of a layout with one environment."""
        (start,), genes = layout.starts, layout.order(0)
        period, span = start.point["period"], start.problem.observations.span
        fading = period / (np.pi * span)
        growth = 1 + (start.point.get("sigma", 0.0) / fading) ** 3
        width = _FUNNEL_WIDTH * start.errors["period"] / np.sqrt(growth)
        ends = (np.broadcast_to(end, len(genes)) for end in start.problem.priors["period"].support)
        return cls(*(array[genes] for array in (*ends, period, width, fading)))

    def period(self, xp: Any, logit: Any, sigma: Any) -> tuple[Any, Any]:
        """Return the periods and the log Jacobian."""
        width = self.width * xp.sqrt(1 + (sigma / self.fading) ** 3)
        first, last = (xp.arctan((end - self.centre) / width) for end in (self.low, self.high))
        share = 1 / (1 + xp.exp(-logit))
        tangent = xp.tan(first + (last - first) * share)
        slope = width * (1 + tangent**2) * (last - first) * share * (1 - share)
        return self.centre + width * tangent, xp.log(slope)


class Regression(NamedTuple):
    """The regression of each gene on one harmonic, over the model's times and in its genes' order.

    As the period crosses its range, the coefficients wind round and round, about any pivot. But
    given T, σ and the noise they are those of a linear regression, and so are normal:

        (cosine, sine) = P⁻¹ Xᵀ Q y + L⁻ᵀ z,    P = Xᵀ Q X + the prior's precision = L Lᵀ

    X holds the wave's two parts, and Q is the noise's precision. The sampler moves the scores z,
    which are nearly independent of T and σ, as if the coefficients had been integrated out.

    Attributes
    ----------
    precision : array, shape (times, times)
        Q for noise of unit variance, with the trend and the other terms projected out.
    weight : array, shape (genes,)
        One over the variance of the noise that each gene has to itself.
    pull : array, shape (genes, times)
        Q y.
    prior : array, shape (genes,)
        The precision of the coefficients' prior.
    shares : array of shape (times,), or None
        The samples at each time, if that prior is on the wave's size over them.
    """

    precision: Any
    weight: Any
    pull: Any
    prior: Any
    shares: Any

    @classmethod
    def of(cls, layout: Layout, order: int) -> Self:
        """Set up that of a layout with one environment."""
        (start,), (cosine, sine), genes = layout.starts, WAVES[order - 1], layout.order(0)
        problem, point = start.problem, start.point
        observations, scale = problem.observations, own_precision(np, point)
        residuals = observations.filled - problem.means(problem.curves(point, start.pivot))
        residuals, loading = residuals * observations.seen * scale, loadings(point)
        residuals -= np.outer(loading, loading @ residuals) / (1 + loading @ loading)
        wave = problem.waves(point, start.pivot)[order - 1].value
        values = scale * ((point[cosine] + 1j * point[sine])[:, None] * wave).real + residuals

        times = observations.times
        serial = serial_noise(Lags.of(times, np.ones((1, len(times)), bool)), point)
        root = serial.whiten(np, np.eye(len(times))[:, None])[0][:, 0]
        trend = np.vander(times - observations.middle, 1 + problem.terms.drifts)
        others = root.T @ np.column_stack([trend, *problem.columns.values()])
        root = root - root @ others @ np.linalg.pinv(others)
        at_time = layout.times[:, None] == times
        by_time = at_time @ root

        width = layout.prior(cosine).parameters["sigma"] * start.released.get("wave_size", 1.0)
        return cls(
            by_time @ by_time.T,
            scale[genes, 0] ** 2,
            (scale * values @ root @ by_time.T)[genes],
            np.broadcast_to(width, len(genes)) ** -2.0,
            None if "wave_size" in point else at_time.mean(axis=1),
        )

    def coefficients(self, xp: Any, real: Any, imaginary: Any, *scores: Any) -> tuple[Any, ...]:
        """Return `cosine`, `sine` and the log Jacobian, given the wave's parts and two scores."""
        prior = self.prior
        if self.shares is not None:
            prior = prior * ((real**2 + imaginary**2) @ self.shares + _LEAST_POWER)
        weighted = real @ self.precision
        # The Cholesky factor L is [[first, 0], [cross, second]].
        first = xp.sqrt(self.weight * (weighted * real).sum(-1) + prior)
        cross = -self.weight * (weighted * imaginary).sum(-1) / first
        square = self.weight * (imaginary @ self.precision * imaginary).sum(-1)
        second = xp.sqrt(square + prior - cross**2)
        along = (self.pull * real).sum(-1) / first
        across = -((self.pull * imaginary).sum(-1) + cross * along) / second
        sine = (across + scores[1]) / second
        return (along + scores[0] - cross * sine) / first, sine, -xp.log(first * second)
