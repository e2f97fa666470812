"""Maximum likelihood by EM, accelerated by squared extrapolation (Varadhan and Roland 2008)."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayescycle.curves.fitting import fit_curves
from bayescycle.mixture.estimation.likelihood import EStep, Likelihood
from bayescycle.mixture.estimation.structure import Parameters
from bayescycle.mixture.estimation.whitening import Whitening

type CurveStep = Callable[[Whitening, np.ndarray, np.ndarray, Parameters], Parameters]
"""The M-step of the curves: (whitening, targets, total_weights, parameters) -> parameters. It must
not raise Σ_j total_weights_j |W (targets_j − mean_j)|². One that constrains the curves gives the
fit under a hypothesis."""

TOLERANCE = 1e-4
# A cluster's SD stays within this factor of the others', or it could shrink onto a single gene.
_WIDEST_SPREAD = 10.0


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where EM stopped, with the log-likelihood after each accelerated cycle."""

    e_step: EStep
    history: np.ndarray
    converged: bool


def free_curves(
    whitening: Whitening,
    targets: np.ndarray,
    total_weights: np.ndarray,
    parameters: Parameters,
    search: bool = False,
) -> Parameters:
    """Fit each cluster's curves to its target by generalised least squares."""
    structure = whitening.structure
    if not structure.mean.shape_size:
        return replace(parameters, coefficients=targets @ whitening.linear_projector.T)
    shapes = fit_curves(
        structure.mean,
        structure.design,
        targets @ whitening.whitener.T,
        whitening.whitener * structure.layout.has_curve(structure.design),
        parameters.shapes,
        steps=10 if search else 2,
        search=search,
    )
    coefficients = whitening.projector(structure.basis(np, shapes)) @ targets[..., None]
    return replace(parameters, coefficients=coefficients[..., 0], shapes=shapes)


def m_step(e_step: EStep, pattern_steps: int = 1, curves: CurveStep = free_curves) -> Parameters:
    """Take the M-step: curves, then covariates, then the covariance.

    With no `pattern_steps`, only the covariance's overall scale changes, which is much cheaper.
    The clusters' own spreads change in those steps alone.
    """
    structure, whitening, old = e_step.likelihood.structure, e_step.whitening, e_step.parameters
    logits = np.log(e_step.counts.clip(1e-300) / len(e_step.values))
    new = curves(whitening, e_step.sample_means, e_step.total_weights, replace(old, logits=logits))
    moves = structure.means(np, new.coefficients, new.shapes) - e_step.means
    if len(old.effects):
        rest = slice(old.clusters, None)
        unexplained = e_step.totals[rest] - e_step.gram[rest, : old.clusters] @ moves
        change = np.linalg.solve(e_step.gram[rest, rest], unexplained)
        change = change @ whitening.projector(structure.effect_basis.T).T
        new = replace(new, effects=old.effects + change)
        moves = np.vstack([moves, change @ structure.effect_basis])
    # The moves take movesᵀ pulls, and its transpose, from the scatter.
    pulls = e_step.totals - e_step.gram @ moves / 2

    # Dividing by the weights' sum, not the genes', is parameter-expanded EM: faster, as safe.
    total_weight = e_step.tail_weights.sum(axis=1).sum()
    if pattern_steps and len(old.covariance) > 1:
        explained = moves.T @ pulls
        scatter = (e_step.scatter - explained - explained.T) / total_weight
        # Identical samples would otherwise make the covariance singular.
        scatter.flat[:: len(scatter) + 1] += 1e-12 * np.exp(2 * old.covariance[0])
        covariance = structure.covariance.update(
            old.covariance,
            structure.design,
            scatter,
            structure.layout.free,
            pattern_steps,
            structure.layout.weights,
            lambda trial: e_step.likelihood.whitening(trial).factors,
        )
    elif old.spreads.size:
        new = _update_spreads(e_step, new)
        covariance = new.covariance
    else:
        misfit = np.vdot(e_step.tail_weights, e_step.distances)
        misfit -= 2 * np.vdot(moves @ whitening.precision, pulls) * np.exp(-2 * old.covariance[0])
        ratio = misfit / (total_weight * np.mean(e_step.likelihood.dimensions))
        covariance = np.append(old.covariance[0] + np.log(max(ratio, 1e-6)) / 2, old.covariance[1:])
    log_sd = max(covariance[0], e_step.likelihood.least_log_sd)
    return replace(new, covariance=np.append(log_sd, covariance[1:]))


def _update_spreads(e_step: EStep, new: Parameters) -> Parameters:
    """Give each cluster the SD at which its genes' distances are as the tails expect."""
    dimensions = np.broadcast_to(e_step.likelihood.dimensions, len(e_step.values))
    expected = e_step.probabilities @ dimensions * e_step.tail_weights.sum(axis=1) / e_step.counts
    ratios = np.vecdot(e_step.tail_weights, e_step.distances) / expected
    log_sds = new.spreads - new.spreads.mean() + np.log(ratios.clip(1e-6)) / 2
    typical, widest = new.proportions @ log_sds, np.log(_WIDEST_SPREAD)
    log_sds = log_sds.clip(typical - widest, typical + widest)
    covariance = np.append(new.covariance[0] + log_sds.mean(), new.covariance[1:])
    return replace(new, spreads=log_sds - log_sds.mean(), covariance=covariance)


def maximise(
    likelihood: Likelihood,
    start: Parameters | EStep,
    tolerance: float = TOLERANCE,
    cycles: int = 500,
    *,
    given: np.ndarray | None = None,
    curves: CurveStep = free_curves,
    hold_pattern: bool = False,
) -> Optimum:
    """Run EM until a cycle gains less than `tolerance` in log-likelihood. No cycle loses any.

    Memberships that are `given`, as (clusters, genes), stay fixed. `start` must satisfy whatever
    constraint `curves` imposes; it may be the E-step at which an earlier run stopped. With
    `hold_pattern`, only the overall scale of the covariance moves.
    """

    def step(e_step: EStep, pattern_steps: int) -> EStep:
        return likelihood(m_step(e_step, 0 if hold_pattern else pattern_steps, curves), given)

    e_step = start if isinstance(start, EStep) else step(likelihood(start, given), 1)
    history, longest, last_gain = [e_step.log_likelihood], 4.0, np.inf
    # Logits and covariance parameters have no unit, so the curves must lose theirs.
    unit = np.exp(e_step.parameters.covariance[0])
    ones = e_step.parameters.with_vector(np.ones(len(e_step.parameters.vector)))
    units = replace(ones, coefficients=ones.coefficients * unit, effects=ones.effects * unit).vector
    for _ in range(cycles):
        # Refitting the covariance's pattern costs more than an E-step, so a cycle does it once.
        first = step(e_step, 0)
        second = m_step(first, 0, curves)
        first_difference = first.parameters.vector - e_step.parameters.vector
        second_difference = second.vector - first.parameters.vector - first_difference
        length = np.linalg.norm(first_difference / units) / max(
            np.linalg.norm(second_difference / units), 1e-300
        )
        length = min(max(length, 1.0), longest)
        extrapolated = second.with_vector(
            e_step.parameters.vector + 2 * length * first_difference + length**2 * second_difference
        )
        proposal = _try(lambda point: step(likelihood(point, given), 1), extrapolated)
        if proposal is not None and proposal.log_likelihood >= first.log_likelihood:
            longest *= 3 if length == longest else 1
        else:
            proposal, longest = step(likelihood(second, given), 1), max(length / 3, 1.0)
        # Rounding, or a covariance that is estimated outside the likelihood, can cost a little.
        gain = proposal.log_likelihood - e_step.log_likelihood
        e_step = proposal if gain > 0 else e_step
        history.append(e_step.log_likelihood)
        # A slow approach has many such gains still to come.
        if not gain > (tolerance if gain < last_gain / 10 else tolerance / 10):
            return Optimum(e_step, np.array(history), converged=True)
        last_gain = gain
    return Optimum(e_step, np.array(history), converged=False)


def _try(step: Callable[[Parameters], EStep], point: Parameters) -> EStep | None:
    """Step from an extrapolated point, or return None if the model is undefined there."""
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return step(point)
    except np.linalg.LinAlgError, FloatingPointError:
        return None


def from_memberships(
    likelihood: Likelihood, memberships: np.ndarray, near: Parameters | None = None
) -> Parameters:
    """Return parameters that fit memberships of shape (clusters, genes), as a start for EM.

    `near` lends the covariance and effects of an earlier fit with the same covariance family.
    """
    counts, variances = memberships.sum(axis=1).clip(1e-6), likelihood.observations.variances
    weights = memberships if variances is None else memberships / variances
    covariance, effects = (
        (near.covariance, near.effects) if near else initial_covariance_and_effects(likelihood)
    )
    targets = weights @ likelihood.adjusted(effects) / weights.sum(axis=1).clip(1e-6)[:, None]
    start = from_means(likelihood, targets, counts / counts.sum(), covariance, effects)
    return start if near else m_step(likelihood(start, memberships), pattern_steps=4)


def from_means(
    likelihood: Likelihood,
    means: np.ndarray,
    proportions: np.ndarray,
    covariance: np.ndarray,
    effects: np.ndarray,
) -> Parameters:
    """Return the parameters whose curves come closest to `means`, of shape (clusters, samples)."""
    structure = likelihood.structure
    shapes = np.zeros((len(means), len(structure.design.names), structure.mean.shape_size))
    spreads = np.zeros(len(means) * (structure.spread == "own"))
    blank = Parameters(np.log(proportions), np.empty(0), shapes, effects, spreads, covariance)
    return free_curves(likelihood.whitening(covariance), means, proportions, blank, search=True)


def initial_covariance_and_effects(likelihood: Likelihood) -> tuple[np.ndarray, np.ndarray]:
    """Return a nearly spherical covariance, and the effects that a plain regression finds."""
    structure, observations = likelihood.structure, likelihood.observations
    values, covariates = observations.values, observations.covariates
    effects = np.zeros((0, len(structure.effect_basis)))
    if covariates.shape[1]:
        effects = np.linalg.lstsq(covariates, values)[0] @ np.linalg.pinv(structure.effect_basis)
    return structure.covariance.start(structure.design, observations.rms**2), effects
