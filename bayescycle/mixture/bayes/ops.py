"""Two PyTensor operations with their gradients: the sum over clusters, and the terms of gaps."""

from typing import Any

import numba
import numpy as np
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply

from bayescycle.inference.sampling.kernel_op import Arrays, KernelOp
from bayescycle.linear.gaps import invert_blocks, solve_gaps, sum_products, sum_shifts


@numba.njit(cache=True, error_model="numpy", fastmath={"contract"})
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


@numba.njit(cache=True)
def _terms(*inputs: np.ndarray) -> Arrays:
    precision, genes, clusters = inputs[0].copy(), inputs[1].copy(), inputs[2].copy()
    index: Any = inputs[3:]
    inverses, log_determinants = invert_blocks(precision, index, len(genes))
    changes = np.zeros((len(clusters), len(genes)))
    return (
        changes,
        log_determinants,
        inverses,
        solve_gaps(inverses, index, genes, clusters, changes),
    )


@numba.njit(cache=True)
def _gradients(*inputs: np.ndarray) -> Arrays:
    weights, determinant_weights = inputs[0].copy(), inputs[1].copy()
    inverses, shifts, samples = inputs[2], inputs[3], len(inputs[4])
    index: Any = inputs[5:]
    by_gene, by_cluster = sum_shifts(shifts, index, weights, samples)
    products = sum_products(shifts, inverses, index, weights, determinant_weights, samples)
    return products, -2 * by_gene, 2 * by_cluster


class LogSumExp(KernelOp):
    """Takes (clusters, genes). Returns each gene's log-sum-exp, and two arrays for the gradient."""

    kernel, ranks = staticmethod(_log_sum), (1, 2, 1)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, False, False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [outputs[1] * (cotangents[0] / outputs[2])]


class _GapGradients(KernelOp):
    kernel, ranks = staticmethod(_gradients), (2, 2, 2)


class GapTerms(KernelOp):
    """Takes Q, the genes and the clusters times Q, and the arrays of `Gaps.index`.

    Returns the change in each distance and in each gene's log determinant, then two arrays that
    only the gradient reuses.
    """

    kernel, ranks = staticmethod(_terms), (2, 1, 1, 2)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[k < 3, k == 0, False, False] for k in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        weights = [
            output.zeros_like() if isinstance(given.type, DisconnectedType) else given
            for output, given in zip(outputs[:2], cotangents, strict=False)
        ]
        gradients: Any = _GapGradients()(*weights, *outputs[2:], inputs[0], *inputs[3:])
        return [*gradients, *(DisconnectedType()() for _ in inputs[3:])]
