"""The published likelihood-ratio tests, against χ² or against a parametric bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import chdtrc
from tqdm import tqdm

from bayescycle.curves.fitting import descend
from bayescycle.inference.hypothesis import resampled_p_value
from bayescycle.inference.resampling import resample
from bayescycle.mixture.estimation.em import TOLERANCE, free_curves, m_step, maximise
from bayescycle.mixture.estimation.likelihood import EStep, Likelihood
from bayescycle.mixture.estimation.observations import Observations
from bayescycle.mixture.estimation.structure import Parameters
from bayescycle.mixture.estimation.whitening import Whitening
from bayescycle.mixture.hypotheses.null_hypotheses import NullHypotheses
from bayescycle.mixture.hypotheses.outcome import Outcome

# A ratio is settled once a cycle of EM changes it by less than this share.
_RELATIVE_TOLERANCE = 1e-3
_MOST_STEPS = 100


def likelihood_ratio_test(
    hypotheses: NullHypotheses, simulate: Callable[[Parameters], Observations], resamples: int
) -> Outcome:
    """Refit under each hypothesis. With `resamples`, simulate from that fit for the p-value."""
    structure = hypotheses.e_step.likelihood.structure
    grids = [structure.design.observed(k) for k in hypotheses.environments]
    if structure.mean.shape_size and not all(np.array_equal(t, hypotheses.times) for t in grids):
        return Outcome.untestable("nonlinear curves on different times need method='wald'")

    def simulated_ratios(constraint: Constraint, null: Parameters, count: int) -> np.ndarray:
        fits = (maximise(Likelihood(structure, simulate(null)), null) for _ in range(count))
        return np.array([constraint.ratio(fit.e_step)[0] for fit in fits])

    statistics, p_values = np.empty((2, len(hypotheses.clusters)))
    for k in tqdm(range(len(statistics)), "refits", leave=False, disable=None, delay=2):
        constraint = Constraint(hypotheses.take(k))
        statistics[k], restricted = constraint.ratio(hypotheses.e_step)
        if resamples:
            ratios = partial(simulated_ratios, constraint, restricted.parameters)
            p_values[k] = resampled_p_value(statistics[k], resample(ratios, resamples, chunk=1))
        else:
            p_values[k] = chdtrc(hypotheses.df, statistics[k])
    return Outcome(statistics, p_values)


@dataclass(frozen=True, eq=False)
class Constraint:
    """The M-step of the curves under one hypothesis.

    Equal or proportional curves have the same nonlinear parameters (`shapes`). Given those and
    the factor between the curves, the hypothesis is linear in the coefficients.
    """

    null: NullHypotheses

    def ratio(self, free: EStep) -> tuple[float, EStep]:
        """Return twice the log-likelihood that the hypothesis costs, and the fit under it."""
        e_step, loss = free, np.inf
        while True:
            tolerance = max(_RELATIVE_TOLERANCE * loss, TOLERANCE)
            optimum = maximise(
                free.likelihood, e_step.parameters, tolerance, _MOST_STEPS, curves=self
            )
            e_step, earlier = optimum.e_step, loss
            loss = free.log_likelihood - e_step.log_likelihood
            if loss >= earlier / 2 or loss <= 0:
                break
        if not self._keeps_labels(free, e_step):
            e_step = self._before_label_switch(free)
        return 2 * max(free.log_likelihood - e_step.log_likelihood, 0.0), e_step

    def _keeps_labels(self, free: EStep, e_step: EStep) -> bool:
        """Whether the constraint still binds its own clusters.

        EM can escape a false hypothesis by swapping labels with a cluster for which it is true.
        """
        from scipy.optimize import linear_sum_assignment

        partners = linear_sum_assignment(e_step.probabilities @ free.probabilities.T, True)[1]
        return bool(np.isin(partners[self.null.clusters], self.null.clusters).all())

    def _before_label_switch(self, free: EStep) -> EStep:
        """Follow plain EM for as long as the constraint binds its own clusters."""
        e_step = free.likelihood(m_step(free, curves=self))
        for _ in range(_MOST_STEPS):
            after = free.likelihood(m_step(e_step, curves=self))
            loss = free.log_likelihood - after.log_likelihood
            settled = after.log_likelihood - e_step.log_likelihood < _RELATIVE_TOLERANCE * loss
            if settled or not self._keeps_labels(free, after):
                break
            e_step = after
        return e_step

    def __call__(
        self,
        whitening: Whitening,
        targets: np.ndarray,
        total_weights: np.ndarray,
        parameters: Parameters,
    ) -> Parameters:
        null, structure = self.null, whitening.structure
        clusters, side = np.unique(null.clusters[0], return_inverse=True)
        # The position of each shape among the free ones: those of the sides are all the first's.
        shapes = parameters.shapes[clusters]
        slots = np.arange(shapes.size).reshape(shapes.shape)
        slots[side, null.environments] = slots[side[0], null.environments[0]]
        free, slots = np.unique(slots, return_inverse=True)
        slots = slots.reshape(shapes.shape)
        whiteners = (
            np.sqrt(total_weights[clusters] / total_weights[clusters].sum())[:, None, None]
            * whitening.whitener
        )
        goal = (whiteners @ targets[clusters, :, None]).reshape(-1, 1)
        directions = null.centring if structure.mean.shape_size else null.directions[0]

        def solve(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Return the best coefficients at each of (trials, shapes and angle), and residuals."""
            trials = points[:, slots]
            basis = whiteners @ structure.basis(np, trials)
            apart = np.eye(len(clusters))[:, None, :, None]
            basis = (basis[..., None, :] * apart).reshape(
                -1, len(goal), len(clusters) * basis.shape[-1]
            )
            at = structure.basis_at(trials, null.points)
            at = np.broadcast_to(at, (len(points), len(clusters), *at.shape[-2:]))
            at = at.reshape(len(points), len(clusters), len(side), len(null.times), -1)
            sides = (directions.T @ at)[:, side, np.arange(len(side)), :, None] * apart[side]
            weights = null.weights(points[:, -1] if null.multiple else np.zeros(()))
            rows = weights @ sides.reshape(len(points), len(side), -1)
            rows = rows.reshape(len(points), -1, basis.shape[-1])
            allowed = np.eye(basis.shape[-1]) - np.linalg.pinv(rows, rtol=1e-9) @ rows
            coefficients = allowed @ np.linalg.pinv(basis @ allowed, rtol=1e-9) @ goal
            return coefficients[..., 0], (goal - basis @ coefficients)[..., 0]

        point = shapes.ravel()[free]
        if null.multiple:
            point = np.append(point, null.angle(null.values_at(parameters)))
        if len(point):
            point = descend(lambda points: solve(points)[1], point, steps=1)[0]
        new = free_curves(whitening, targets, total_weights, parameters)
        coefficients, shapes = new.coefficients.copy(), new.shapes.copy()
        coefficients[clusters] = solve(point[None])[0].reshape(len(clusters), -1)
        shapes[clusters] = point[slots]
        return replace(new, coefficients=coefficients, shapes=shapes)
