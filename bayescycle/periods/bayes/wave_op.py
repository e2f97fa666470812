"""The wave in the PyMC model: its quadrature, for which our sampler reads the table instead.

The sum itself would be a third of the cost of a gradient, and with a period for each gene, nearly
all of it.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor import shared

from bayescycle.compiling import compiled
from bayescycle.curves.quadrature import damped_wave
from bayescycle.curves.wave_table import WaveTable, interpolate, tabulate
from bayescycle.inference.sampling.kernel_op import Arrays, DifferentiableOp
from bayescycle.inference.sampling.shortcuts import with_shortcut
from bayescycle.periods.bayes.layout import Layout
from bayescycle.periods.rules import MAX_SIGMA

# Priors and pooling can take a period or a σ past its bounds, so the table reaches further. Beyond
# it the wave stays as it is, and the prior alone draws the chain back.
_PERIOD_MARGINS, _LARGEST_SIGMA = (0.5, 16.0), 2 * MAX_SIGMA


def wave_parts(layout: Layout, times: Any, period: Any, sigma: Any) -> tuple[Any, Any]:
    """Return the wave's real and imaginary parts, with a last axis for the times; σ may be None."""
    if sigma is None:
        angles = 2 * np.pi * times / period[..., None]
        return pt.cos(angles), pt.sin(angles)

    # Outside the shortcut, PyMC would move the new axis in some terms only, and none would merge.
    def exact(times: Any, period: Any, sigma: Any) -> tuple[Any, Any]:
        return damped_wave(pt, 2 * np.pi * times / period[..., None], sigma[..., None])

    def fast(_: Any, period: Any, sigma: Any) -> tuple[Any, Any]:
        lows, highs = zip(*[problem.bounds.period for problem in layout.problems], strict=True)
        shortest = min(lows) / layout.problems[0].terms.harmonics
        columns = period[..., None], sigma[..., None]
        return interpolated_wave(layout.times, (shortest, max(highs)), *columns)

    return with_shortcut(exact, fast, times, period, sigma)


def interpolated_wave(
    times: np.ndarray, period_range: tuple[float, float], period: Any, sigma: Any
) -> tuple[Any, Any]:
    """Return the wave's two parts from a table, for columns of T and σ."""
    *parts, shortest, longest = _shared_table(tuple(times), period_range)
    log_frequency = pt.log(2 * np.pi / pt.clip(period, shortest, longest))
    damping = pt.log1p(pt.clip(sigma, 0, _LARGEST_SIGMA) ** 2 / parts[-1])
    columns = pt.broadcast_arrays(log_frequency, damping)
    if columns[0].ndim == 2:
        waves: Any = _Waves()(*columns, *parts)
        return waves[0], waves[1]
    waves = _Waves()(*[column.reshape((-1, 1)) for column in columns], *parts)
    shape = (*tuple(columns[0].shape)[:-1], -1)
    return waves[0].reshape(shape), waves[1].reshape(shape)


@lru_cache(maxsize=1)
def _shared_table(times: tuple[float, ...], period_range: tuple[float, float]) -> list[Any]:
    """Several terms of a density read the wave. With the same variables, they merge into one."""
    periods = tuple(np.multiply(period_range, _PERIOD_MARGINS))
    table = tabulate(times, periods, _LARGEST_SIGMA)
    return [shared(np.asarray(x, float)) for x in (*table, *periods)]


@compiled
def _waves(*inputs: Any) -> Arrays:
    log_frequency, damping, times = inputs[0], inputs[1], inputs[2]
    table = WaveTable(times, inputs[3], inputs[4], inputs[5].item(), inputs[6].item())
    out, one = np.empty((6, len(damping), len(times))), np.empty((3, 2, len(times)))
    for row in range(len(damping)):
        # A chain that has diverged can bring NaN, which would index outside the table.
        lost = np.isnan(log_frequency[row, 0] + damping[row, 0])
        if not lost:
            interpolate(table, log_frequency[row, 0], damping[row, 0], one)
        for part in range(6):
            for time in range(len(times)):
                out[part, row, time] = np.nan if lost else one[part // 2, part % 2, time]
    return out[0], out[1], out[2], out[3], out[4], out[5]


class _Waves(DifferentiableOp):
    """Returns the real and imaginary parts of the wave, then those of its two derivatives."""

    kernel = staticmethod(_waves)
    dependence = ((0, 1), (0, 1))

    def shapes(self, *inputs: Any) -> list[tuple[int | None, ...]]:
        return [(inputs[0].type.shape[0], None)] * 6

    def gradients(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [
            (cotangents[0] * real + cotangents[1] * imaginary).sum(axis=1, keepdims=True)
            for real, imaginary in (outputs[2:4], outputs[4:])
        ]
