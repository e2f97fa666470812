"""The loops of `bayescycle.linear.gaps` as a step of the mixture's graph, with its gradient."""

from typing import Any

import numpy as np

from bayescycle.compiling import compiled_with
from bayescycle.inference.sampling.kernel_op import Arrays, DifferentiableOp, KernelOp
from bayescycle.linear.gaps import invert_blocks, solve_gaps, sum_products, sum_shifts


@compiled_with()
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


@compiled_with()
def _gradients(*inputs: np.ndarray) -> Arrays:
    weights, determinant_weights = inputs[0].copy(), inputs[1].copy()
    inverses, shifts, samples = inputs[2], inputs[3], len(inputs[4])
    index: Any = inputs[5:]
    by_gene, by_cluster = sum_shifts(shifts, index, weights, samples)
    products = sum_products(shifts, inverses, index, weights, determinant_weights, samples)
    return products, -2 * by_gene, 2 * by_cluster


class _GapGradients(KernelOp):
    kernel, ranks = staticmethod(_gradients), (2, 2, 2)


class GapTerms(DifferentiableOp):
    """Takes Q, the genes and the clusters times Q, and the arrays of `Gaps.index`.

    Returns the change in each distance and in each gene's log determinant, then two arrays that
    only the gradient reuses.
    """

    kernel, ranks = staticmethod(_terms), (2, 1, 1, 2)
    dependence = ((0, 1), (0,), (0,))

    def gradients(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        gradients: Any = _GapGradients()(*cotangents[:2], *outputs[2:], inputs[0], *inputs[3:])
        return gradients


@compiled_with()
def _changes(*inputs: np.ndarray) -> Arrays:
    clusters, genes, inverses = inputs[0].copy(), inputs[1], inputs[2]
    index: Any = inputs[3:]
    changes = np.zeros((len(clusters), len(genes)))
    return changes, solve_gaps(inverses, index, genes, clusters, changes)


@compiled_with()
def _shift_sums(*inputs: np.ndarray) -> Arrays:
    weights, shifts, samples = inputs[0].copy(), inputs[1], inputs[2].shape[1]
    index: Any = inputs[3:]
    return sum_shifts(shifts, index, weights, samples)


class _ShiftSums(KernelOp):
    kernel, ranks = staticmethod(_shift_sums), (2, 2)


class SolvedGapTerms(DifferentiableOp):
    """The distances of `GapTerms` under a known Q, whose blocks are inverted beforehand.

    Takes the clusters and the genes times Q, the inverses, and the arrays of `Gaps.index`.
    """

    kernel, ranks = staticmethod(_changes), (2, 2)
    dependence = ((0,),)

    def gradients(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        sums: Any = _ShiftSums()(cotangents[0], outputs[1], inputs[0], *inputs[3:])
        return [2 * sums[1]]
