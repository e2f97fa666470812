"""The wave inside the sampler's graph, interpolated from the table of its quadrature.

The sum itself would be a third of the cost of a gradient, and with a period for each gene, nearly
all of it.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescycle.compiling import compiled
from bayescycle.curves.wave_table import WaveTable, interpolate, tabulate
from bayescycle.inference.sampling.kernel_op import Arrays, DifferentiableOp
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.rules import MAX_SIGMA

# Priors and pooling can take a period or a σ past its bounds, so the table reaches further. Beyond
# it the wave stays as it is, and the prior alone draws the chain back.
_PERIOD_MARGINS, _LARGEST_SIGMA = (0.5, 16.0), 2 * MAX_SIGMA


def interpolated_wave(
    times: np.ndarray, bounds: Bounds, period: Any, sigma: Any
) -> tuple[Any, Any]:
    """Return the wave's two parts, for columns of T and σ. The table joins the current model."""
    periods = tuple(np.multiply(bounds.period, _PERIOD_MARGINS))
    table = tabulate(tuple(times), periods, _LARGEST_SIGMA)
    named = {**table._asdict(), "shortest": periods[0], "longest": periods[1]}
    *parts, shortest, longest = (pm.Data(f"table_{k}", np.asarray(v)) for k, v in named.items())
    log_frequency = pt.log(2 * np.pi / pt.clip(period, shortest, longest))
    damping = pt.log1p(pt.clip(sigma, 0, _LARGEST_SIGMA) ** 2 / parts[-1])
    waves: Any = _Waves()(*pt.broadcast_arrays(log_frequency, damping), *parts)
    return waves[0], waves[1]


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
