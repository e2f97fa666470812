"""Derivatives of the log-likelihood: its gradient, the observed information and the sandwich."""

import numpy as np

from bayescycle.curves.base import SHAPE_SD
from bayescycle.inference.wald import numerical_jacobian
from bayescycle.mixture import rules
from bayescycle.mixture.estimation.likelihood import EStep, Likelihood
from bayescycle.mixture.estimation.structure import Parameters
from bayescycle.noise.tangents import row_sums

_DIFFERENCE = 1e-4
_CHUNK_ENTRIES = 8_000_000


def gradient(e_step: EStep, jacobian: np.ndarray | None = None) -> np.ndarray:
    """Return the gradient, laid out as `Parameters.vector`. `jacobian` is that of the means."""
    structure, parameters = e_step.likelihood.structure, e_step.parameters
    if jacobian is None:
        jacobian = structure.jacobian(parameters, structure.design)
    precision = e_step.precision
    mean_scores, effect_scores = np.split(e_step.totals @ precision, [parameters.clusters])
    curves = (mean_scores[:, None] @ jacobian)[:, 0]
    width = parameters.coefficients.shape[1]
    # The gradient in Σ is (Q S Q − genes × Q) / 2, of which only the sums over cells are needed.
    design, genes = structure.design, len(e_step.values)
    rows = row_sums(precision, design.cell)
    excess = rows @ e_step.scatter @ rows.T - genes * row_sums(rows.T, design.cell)
    trace = float(np.vdot(precision, e_step.scatter)) - genes * structure.dimensions
    noise = structure.covariance.gradient(parameters.covariance, design, excess / 2, trace / 2)
    spreads = parameters.spreads
    if spreads.size:
        excesses = e_step.tail_weights * e_step.distances
        excesses -= e_step.probabilities * e_step.likelihood.dimensions
        spreads = excesses.sum(axis=1) - excesses.sum() / len(spreads)
    return Parameters(
        e_step.counts - len(e_step.values) * parameters.proportions,
        curves[:, :width],
        curves[:, width:],
        effect_scores @ structure.effect_basis.T,
        spreads,
        noise,
    ).vector


def information(
    likelihood: Likelihood, parameters: Parameters, hold_covariance: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return minus the Hessian, and the sum over genes of the outer products of their scores.

    With `hold_covariance`, the rows and columns of its parameters are zero.
    """
    size, observations = len(parameters.vector), likelihood.observations
    jacobian = likelihood.structure.jacobian(parameters, likelihood.structure.design)
    observed, products = np.zeros((size, size)), np.zeros((size, size))
    free = size - len(parameters.spreads) - len(parameters.covariance)
    noise = np.arange(free, size - hold_covariance * len(parameters.covariance))
    chunks = -(-len(observations) * size // _CHUNK_ENTRIES)
    for rows in np.array_split(np.arange(len(observations)), min(chunks, len(observations))):
        part = Likelihood(likelihood.structure, observations.take(rows))
        curvature, scores = _louis_terms(part(parameters), jacobian)
        if len(noise):
            _add_noise(part, parameters, noise, jacobian, curvature, scores)
        outer = scores.T @ scores
        curvature[:free, :free] += outer[:free, :free]
        observed += curvature
        products += outer
    return observed, products


def sandwich(likelihood: Likelihood, parameters: Parameters) -> np.ndarray:
    """Return H⁻¹ (Σ_i s_i s_iᵀ) H⁻¹, from the information H and the genes' scores s_i.

    This covariance of the estimates is valid even if the noise is not as modelled.

    Directions that the data cannot determine, such as a curve's level, get no variance: use it
    only for quantities that do not depend on them.
    """
    many = len(parameters.covariance) > rules.MOST_COVARIANCE_PARAMETERS
    hold = many or likelihood.structure.covariance.fixed
    observed, products = information(likelihood, parameters, hold)
    shapes = parameters.with_vector(np.arange(len(observed))).shapes.ravel()
    observed[shapes, shapes] += SHAPE_SD**-2
    scale = np.sqrt(np.abs(observed.diagonal()))
    scale = np.where(scale > 0, scale, 1.0)
    values, vectors = np.linalg.eigh(observed / scale / scale[:, None])
    kept = np.abs(values) > 1e-9
    root = vectors[:, kept] / scale[:, None] / np.sqrt(np.abs(values[kept]))
    # The scores of a handful of genes vanish by construction, and so say too little about their
    # spread: in each direction, take at least the variance that the model itself implies.
    variances, rotation = np.linalg.eigh(root.T @ products @ root)
    root = root @ rotation * np.sqrt(variances.clip(1))
    return root @ root.T


def _louis_terms(e_step: EStep, jacobian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the information less the scores' outer products, and the scores (Louis 1982)."""
    likelihood, parameters = e_step.likelihood, e_step.parameters
    structure, covariates = likelihood.structure, likelihood.observations.covariates
    genes, size, shares = len(e_step.values), len(parameters.vector), parameters.proportions
    positions = parameters.with_vector(np.arange(size))
    curvature, scores = np.zeros((size, size)), np.zeros((genes, size))
    logits = np.ix_(positions.logits, positions.logits)
    curvature[logits] = genes * (np.diag(shares) - np.outer(shares, shares))
    variation = 1 + structure.tails.precision_variation(likelihood.dimensions)
    regressors = np.column_stack([np.ones(genes), covariates])
    bases = [structure.effect_basis.T] * covariates.shape[1]
    for j, (probabilities, weights) in enumerate(
        zip(e_step.probabilities, e_step.weights, strict=True)
    ):
        blocks = [jacobian[j], *bases]
        residuals = e_step.residuals(j)
        pairs = list(zip(regressors.T, blocks, strict=True))
        own = np.hstack([x[:, None] * (residuals @ (e_step.precision @ b)) for x, b in pairs])
        at = np.append(parameters.curve_positions(j), positions.effects)
        shift, total = np.eye(len(shares))[j] - shares, weights @ own
        scores[:, positions.logits] += np.outer(probabilities, shift)
        scores[:, at] += own * weights[:, None]
        complete = np.block(
            [
                [a.T @ _total_precision(e_step, weights * x * y) @ b for y, b in pairs]
                for x, a in pairs
            ]
        )
        curvature[np.ix_(at, at)] += (
            complete - own.T * (variation * weights**2 / probabilities) @ own
        )
        curvature[logits] -= probabilities.sum() * np.outer(shift, shift)
        curvature[np.ix_(positions.logits, at)] -= np.outer(shift, total)
        curvature[np.ix_(at, positions.logits)] -= np.outer(total, shift)
    return curvature, scores


def _total_precision(e_step: EStep, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum of the genes' precisions, each over its own observed samples."""
    total = weights.sum() * e_step.precision
    if gaps := e_step.whitening.gaps:
        lost = gaps.sum_inverses(weights)
        total -= e_step.whitening.precision @ lost @ e_step.precision
    return total


def _add_noise(
    likelihood: Likelihood,
    parameters: Parameters,
    positions: np.ndarray,
    jacobian: np.ndarray,
    curvature: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill in the `positions` of the spreads and the covariance, by central differences."""

    def derivatives(trial: np.ndarray) -> np.ndarray:
        vector = parameters.vector.copy()
        vector[positions] = trial
        e_step = likelihood(parameters.with_vector(vector))
        return np.append(gradient(e_step, jacobian), e_step.pointwise)

    steps = np.full(len(positions), _DIFFERENCE)
    differenced = numerical_jacobian(derivatives, parameters.vector[positions], steps)
    columns, scores[:, positions] = np.split(differenced, [len(curvature)])
    columns[positions[-1] + 1 :] = 0
    curvature[:, positions], curvature[positions] = -columns, -columns.T
