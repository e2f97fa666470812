"""A fast log Σ_j exp(x_j) for a graph that sums over a mixture's clusters."""

from typing import Any

import numpy as np

from bayescycle.compiling import compiled_with
from bayescycle.inference.sampling.kernel_op import Arrays, DifferentiableOp


@compiled_with(error_model="numpy", fastmath={"contract"})
def _log_sum(*inputs: np.ndarray) -> Arrays:
    shares = inputs[0].copy()
    top, total = shares[0].copy(), np.zeros(shares.shape[1])
    for j in range(1, len(shares)):
        for i in range(len(top)):
            top[i] = top[i] if top[i] > shares[j, i] else shares[j, i]
    for j in range(len(shares)):
        for i in range(len(top)):
            # exp(x) = exp(x / 256)^256 by Taylor's series: unlike a call to exp, this vectorises.
            x = shares[j, i] - top[i]
            x = (-60.0 if x < -60.0 else x) / 256
            value = 1.0
            for term in range(8, 0, -1):
                value = 1 + value * x * (1 / term)
            for _ in range(8):
                value *= value
            shares[j, i] = value
            total[i] += value
    for i in range(len(top)):
        top[i] += np.log(total[i])
    return top, shares, total


class LogSumExp(DifferentiableOp):
    """Takes (clusters, genes). Returns each gene's log-sum-exp, and two arrays for the gradient."""

    kernel, ranks = staticmethod(_log_sum), (1, 2, 1)
    dependence = ((0,),)

    def gradients(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [outputs[1] * (cotangents[0] / outputs[2])]
