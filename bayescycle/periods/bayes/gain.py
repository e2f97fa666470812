"""Coordinates for the size and the turn that all the genes' waves have in common.

A wobble leaves that common gain far less certain than the waves' ratios to one another. The
posterior is then a cone, whose width in hundreds of coefficients grows with its size, and a sampler
creeps along it. So a step's part along the waves themselves multiplies them, in place of adding:

    c = (m + e − a m) exp(a),    a = ⟨m, e⟩ / ⟨m, m⟩

Here m is the start, e the step, and all are complex, with a value for each gene. To first order
this is m + e. Its Jacobian is |exp(a)|² for each gene. A whole turn more gives the same c, so the
steps have no posterior of their own, and only c may be judged.
"""

from typing import Any, NamedTuple, Self

from bayescycle.periods.bayes.layout import Layout
from bayescycle.periods.estimation.trajectory import WAVES


class Steps(NamedTuple):
    """A harmonic's coefficients at the start, and their units, in a named variable's dimensions."""

    cosine: Any
    sine: Any
    cosine_unit: Any
    sine_unit: Any

    @classmethod
    def of(cls, layout: Layout, order: int) -> Self:
        names, starts = WAVES[order - 1], layout.starts
        centres = [layout.gather(name, [start.point[name] for start in starts]) for name in names]
        units = [layout.gather(name, [start.errors[name] for start in starts]) for name in names]
        return cls(*centres, *units)

    def added(self, first: Any, second: Any) -> tuple[Any, Any, Any]:
        """Return m + e for scores in these units, and the log Jacobian up to a constant."""
        return self.cosine + self.cosine_unit * first, self.sine + self.sine_unit * second, 0.0

    def with_gain(self, xp: Any, first: Any, second: Any) -> tuple[Any, Any, Any]:
        """Return c, and each gene's term of the log Jacobian."""
        x, y = self.cosine, self.sine
        along, across = self.cosine_unit * first, self.sine_unit * second
        weight, genes = 1 / (self.cosine_unit**2 + self.sine_unit**2), -self.cosine.ndim
        power = (weight * (x**2 + y**2)).sum(genes, keepdims=True)
        growth = (weight * (x * along + y * across)).sum(genes, keepdims=True) / power
        turn = (weight * (x * across - y * along)).sum(genes, keepdims=True) / power
        x, y = x + along - (growth * x - turn * y), y + across - (growth * y + turn * x)
        real, imaginary = xp.exp(growth) * xp.cos(turn), xp.exp(growth) * xp.sin(turn)
        return x * real - y * imaginary, x * imaginary + y * real, 2 * growth
