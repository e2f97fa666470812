"""The default sandwich, from the model linearised about a fit, with its noise whitened."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescycle.inference.mode import find_mode
from bayescycle.inference.resampling import fill_gaps
from bayescycle.inference.sandwich import BlockCovariance, BlockDesign, invert
from bayescycle.periods.estimation import likelihood
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.shared_noise import SharedNoise

# Past this, the variance of a wave hardly depends on the serial correlation.
_SATURATED_CORRELATION = 0.97


@dataclass(frozen=True, eq=False)
class Linearised:
    """Residuals and a Jacobian, free of serial correlation and in units of each gene's noise.

    Attributes
    ----------
    correlations : dict
        The serial and replicate correlations that were taken out.
    scale : array, shape (genes,)
        Each gene's residual standard deviation, allowing for its fitted parameters.
    kept : float
        How far those rest on the gene's own residuals, as against the other genes'.
    residuals : array, shape (genes, samples)
        What the genes' own parameters cannot explain. The genes are still correlated.
    coefficients : array, shape (genes, own parameters)
        The moves of those parameters that explain the rest, gene by gene.
    """

    problem: Problem
    correlations: Point
    factors: SharedNoise
    scale: np.ndarray
    kept: float
    design: BlockDesign
    residuals: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def about(
        cls,
        problem: Problem,
        curves: np.ndarray,
        values: np.ndarray,
        correlations: Point,
        factors: SharedNoise,
    ) -> "Linearised":
        observations = problem.observations
        means, jacobian = problem.linearise(curves)
        design, (coefficients, residuals), _ = _whiten(
            problem, jacobian, values - means, correlations
        )
        df = _residual_df(problem)
        # Exact data would otherwise divide by zero.
        variances = (residuals**2).sum(axis=1) / df + 1e-20 * np.nanvar(observations.values, axis=1)
        variances, kept = problem.variances.moderate(variances, df)
        scale = np.sqrt(variances)
        weight = np.sqrt(1 + (factors.additive(len(scale)) ** 2).sum(axis=1)) / scale
        design = BlockDesign(design.jacobian * weight[:, None, None], *problem.slots)
        residuals = residuals * weight[:, None]
        return cls(problem, correlations, factors, scale, kept, design, residuals, coefficients)

    @cached_property
    def _loadings(self) -> np.ndarray:
        return self.factors.additive(len(self.scale))

    @property
    def own_share(self) -> np.ndarray:
        """The part of each gene's noise variance that is its own, as a column."""
        return 1 / (1 + (self._loadings**2).sum(axis=1, keepdims=True))

    @property
    def gene_precision(self) -> np.ndarray:
        """The inverse of the covariance between the genes' residuals at a complete sample."""
        return invert(np.eye(len(self.scale)) + self._loadings @ self._loadings.T)

    @cached_property
    def innovations(self) -> np.ndarray:
        """The residuals at their full variance and without gaps: what a bootstrap draws from."""
        observations = self.problem.observations
        shocks = fill_gaps(
            self.factors.whiten(np, observations.seen, self.residuals), observations.seen
        )
        shocks = shocks - shocks.mean(axis=1, keepdims=True)
        shocks *= np.sqrt(observations.counts / _residual_df(self.problem))[:, None]
        return self.factors.colour(1, shocks)

    @cached_property
    def _with_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each gene's pull from the shared parameters, and their covariance under the noise model.

        Each factor's value at each sample counts as one more shared parameter, with a unit prior.
        That leaves the genes independent.
        """
        design, loadings, seen = self.design, self._loadings, self.problem.observations.seen
        (genes, samples), (pull, left) = seen.shape, design.eliminated
        size = loadings.shape[1] * samples
        loaded = design.own_columns.mT[:, :, None] * loadings[:, None, :, None]
        loaded = loaded.reshape(genes, len(design.own), size)
        factor_pull = design.own_inverse @ loaded
        direct = np.einsum("ga,gb,gj->ajb", loadings, loadings, seen)[..., None]
        factors = np.eye(size) + (direct * np.eye(samples)[:, None]).reshape(size, size)
        factors -= np.tensordot(loaded, factor_pull, ((0, 1), (0, 1)))
        mixed = np.tensordot(loadings.T, left, 1).reshape(size, len(design.shared))
        corner = np.block([[design.shared_information.sum(0), mixed.T], [mixed, factors]])
        return np.concatenate([pull, factor_pull], axis=-1), invert(corner)

    def steps(self) -> np.ndarray:
        """Return the move of each slot to generalised least squares, if the genes share none."""
        pull, covariance = self._with_factors
        factors = covariance @ (self._loadings.T @ self.residuals).ravel()
        steps = np.zeros(self.design.jacobian.shape[::2])
        steps[:, self.design.own] = self.coefficients - pull @ factors
        return steps

    @cached_property
    def influence(self) -> np.ndarray:
        """How far the culture's estimates move if one sample's innovations stand at another.

        The shape is (source sample, target sample, shared parameter).
        """
        design, seen, count = self.design, self.problem.observations.seen, len(self.design.shared)
        covariance = self._with_factors[1][:, :count]
        by_factor = covariance[count:].reshape(-1, seen.shape[1], count)
        weights = design.eliminated[1] @ covariance[:count]
        weights += design.regress(np.tensordot(self._loadings, by_factor, 1) * seen[..., None])[1]
        return np.tensordot(self.innovations, weights, (0, 0)) * np.sqrt(self._weights_penalty())

    def _weights_penalty(self) -> float:
        """The factor by which weights from the same residuals make the variance look too small.

        The genes' variances cost 4/df (Meier 1953). The common factor costs a covariate's 2/df,
        and what choosing it as the largest of many directions removes from pure noise.
        """
        information = self.design.shared_information[:, :1, :1].ravel()
        shares = information / information.sum().clip(1e-300)
        df = _residual_df(self.problem).mean()
        factor = 2 / df + 2 / np.sqrt(len(shares) * df) if "factor" in self.problem.priors else 0
        return 1 + 4 * self.kept * (1 - shares @ shares) / df + factor

    def covariance(self) -> BlockCovariance:
        """Return the sandwich, with σ² in the place of σ.

        The culture's part takes the genes' covariance from the residuals, so it holds however
        many kinds of noise they share. The genes' own parts rest on the model's factors.
        """
        pull, shared = self._with_factors
        if count := len(self.design.shared):
            robust = np.einsum("ijk,ijl->kl", self.influence, self.influence) / len(self.influence)
            spread = shared[:, :count] @ invert(shared[:count, :count])
            shared = shared + spread @ (robust - shared[:count, :count]) @ spread.T
        return self.design.assemble(self.design.own_inverse, pull, shared)

    @property
    def correlation_df(self) -> float:
        """The degrees of freedom of a χ² that varies as a variance does with the estimated ρ."""
        if "correlation" not in self.correlations:
            return np.inf
        correlation = min(self.correlations["correlation"], _SATURATED_CORRELATION)
        return float((1 - correlation**2) * _residual_df(self.problem).sum() / 2)

    @property
    def df(self) -> float:
        """The degrees of freedom of a standard error, by Satterthwaite's rule."""
        return float(1 / (1 / _residual_df(self.problem).mean() + 1 / self.correlation_df))


def gaussian_residuals(problem: Problem, residuals: np.ndarray, point: Point) -> np.ndarray:
    """Return residuals on which least squares behaves as the Student-t fit does on these."""
    if "nu" not in point:
        return residuals
    lags = problem.observations.lags
    pull, curvature = likelihood.shock_derivatives(
        likelihood.shocks_of(lags, residuals, point), point
    )
    return likelihood.residuals_of(lags, pull / curvature[problem.observations.seen].mean(), point)


def restricted_correlations(
    problem: Problem, curves: np.ndarray, values: np.ndarray, point: Point
) -> dict[str, np.ndarray]:
    """Estimate the point's serial and replicate correlations again, by restricted likelihood.

    The fitted curves absorb slow noise, so the joint mode understates ρ: by about 0.1 at 47 times,
    which is a quarter of the variance of the period. The genes count as independent here, because
    the fitted factors absorb slow noise too.
    """
    names = [name for name in likelihood.CORRELATIONS if name in point]
    if not names:
        return {}
    observations = problem.observations
    means, jacobian = problem.linearise(curves)
    if len(values) == 1:
        problem = problem.with_own_periods()
    df, floor = _residual_df(problem), 1e-20 * np.nanvar(observations.values, axis=1)

    def deviance(correlations: np.ndarray) -> float:
        trial = dict(zip(names, map(np.asarray, correlations), strict=True))
        design, (_, residuals), log_determinant = _whiten(problem, jacobian, values - means, trial)
        volume = -np.linalg.slogdet(design.own_inverse).logabsdet.sum()
        return df @ np.log((residuals**2).sum(axis=1) + floor) + volume - 2 * log_determinant

    start, unit = np.array([point[name] for name in names]), 1 / np.sqrt(df.sum())
    start = start.clip(1e-4, observations.highest_correlation)
    position, _ = find_mode(
        lambda steps: -deviance(start + unit * steps),
        len(names),
        bounds=np.c_[1e-4 - start, observations.highest_correlation - start] / unit,
        with_gradient=False,
        tolerance=1e-3,
    )
    return dict(zip(names, map(np.asarray, start + unit * position), strict=True))


def _whiten(
    problem: Problem, jacobian: np.ndarray, residuals: np.ndarray, correlations: Point
) -> tuple[BlockDesign, list[np.ndarray], float]:
    """Whiten along time, and regress the residuals on each gene's own parameters."""
    lags = problem.observations.lags
    columns = np.concatenate([np.moveaxis(jacobian, -1, 0), residuals[None]]) * lags.seen
    columns, log_determinant = likelihood.serial_noise(lags, correlations).whiten(np, columns)
    design = BlockDesign(np.moveaxis(columns[:-1], 0, -1), *problem.slots)
    return design, [x[..., 0] for x in design.regress(columns[-1, ..., None])], log_determinant


def _residual_df(problem: Problem) -> np.ndarray:
    own, shared = problem.slots
    return problem.observations.counts - len(own) - len(shared) / len(problem.observations.counts)
