"""Tests that resample the linearised model, so that no replicate needs a refit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, stdtr

from bayescycle.inference.hypothesis import HypothesisTest
from bayescycle.inference.resampling import resample, resampled_test
from bayescycle.periods import rules
from bayescycle.periods.estimation.culture_fit import CultureFit
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.mode import weighted_least_squares
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.sandwich import Linearised, restricted_correlations
from bayescycle.periods.estimation.trajectory import SIGMA
from bayescycle.periods.hypotheses.constraints import Constraints, working_values

_VALUES_PER_CHUNK = 2_000_000


@dataclass(frozen=True)
class OneStep:
    """A number of replicates, and the source of randomness."""

    replicates: int
    rng: np.random.Generator

    def test(self, fits: Sequence[CultureFit], constraints: Constraints) -> HypothesisTest:
        """Bootstrap the Wald statistic of one linear constraint on the cultures' periods or σs."""
        cultures, slots = constraints.used[["culture", "slot"]].to_numpy().T
        places = list(zip(cultures, slots, strict=True))
        values = working_values(np.array([fits[c].curves[0, slot] for c, slot in places]), slots)
        (h,), (weights,) = constraints.evaluate(values, np.zeros(len(values)))
        errors, variances = zip(*[self._errors(fits[c], slot) for c, slot in places], strict=True)
        scores = np.r_[h, weights @ errors] / np.sqrt(weights**2 @ np.array(variances))
        # An estimate of σ² cannot fall below 0, so the null distribution has half its mass there.
        statistics = (scores.clip(0) if constraints.only_attenuation else scores) ** 2
        return resampled_test(statistics[0], statistics[1:], 1, "one-step bootstrap")

    def _errors(self, fit: CultureFit, slot: int) -> tuple[np.ndarray, np.ndarray]:
        """Replicates of an estimate's error; the variance of the data's and of each replicate's."""
        model = fit.linearised
        influence = model.influence[..., model.design.shared.index(slot)]
        samples = len(influence)
        squares = (influence**2).sum(axis=1)

        def errors_and_variances(count: int) -> np.ndarray:
            sources = self.rng.integers(samples, size=(count, samples))
            errors = influence[sources, np.arange(samples)].sum(axis=1)
            return np.c_[errors, squares[sources].mean(axis=1)]

        chunk = _VALUES_PER_CHUNK // samples
        errors, variances = resample(errors_and_variances, self.replicates, chunk).T
        if np.isfinite(df := model.correlation_df):
            variances *= self.rng.chisquare(df, self.replicates) / df
        return errors, np.r_[squares.mean(), variances]

    def each_attenuation(self, fit: CultureFit, genes: np.ndarray) -> list[HypothesisTest]:
        """Test σ = 0 in some genes, each with a period of its own, by the score at that null."""
        alternative = fit.problem.take(genes).with_own_periods()
        observations, null = alternative.observations, alternative.without_attenuation()
        model = _about_fit_of(null, fit, genes, fit.linearised.correlations)
        direction = model.design.regress(model.design.jacobian[..., [SIGMA]])[1][..., 0]
        along = np.vecdot(direction, model.residuals) / np.linalg.norm(direction, axis=1)
        df = observations.counts - len(alternative.slots[0])
        scores = along / np.sqrt(((model.residuals**2).sum(axis=1) - along**2).clip(1e-20) / df)
        p_values = stdtr(1 / (1 / df + 1 / fit.linearised.correlation_df), -scores)
        return [
            HypothesisTest(float(score), 1, float(p_value), "score test")
            for score, p_value in zip(scores, p_values, strict=True)
        ]

    def common_period(self, fit: CultureFit, genes: np.ndarray) -> HypothesisTest:
        """Test one period and σ for all the genes against one for each, by the genes' scores.

        The scores' scatter is judged for T and for σ apart, so that neither dilutes the other, and
        the statistic is −2 log of the smaller weighted p-value. Permuting whole samples of the
        whitened residuals calibrates it, and keeps whatever noise the genes share.
        """
        null = fit.problem.take(genes).with_shared_period()
        # Under the null model, unequal periods would pass for serial correlation.
        own = fit.problem.with_own_periods().take(genes)
        curves, values = fit.curves[genes], fit.working_values[genes]
        model = _about_fit_of(
            null, fit, genes, restricted_correlations(own, curves, values, fit.point)
        )
        directions, precision = model.design.eliminated[1], model.gene_precision
        innovations, samples = precision @ model.innovations, directions.shape[1]
        information = precision * np.einsum("gsk,hsk->kgh", directions, directions)
        common = information.sum(-1) / information.sum((1, 2))[:, None].clip(1e-300)
        variances = information.diagonal(0, 1, 2).clip(1e-300)

        def scatter(scores: np.ndarray) -> np.ndarray:
            # What a move of the shared period or σ would explain is no evidence against it.
            scores = scores - common.T[:, None] * scores.sum(axis=0)
            return (scores**2 / variances.T[:, None]).sum(axis=0)

        def permuted(size: int) -> np.ndarray:
            orders = self.rng.permuted(np.tile(np.arange(samples), (size, 1)), axis=1)
            pairs = zip(innovations, directions, strict=True)
            return scatter(np.array([series.take(orders) @ along for series, along in pairs]))

        observed = scatter(np.vecmat(precision @ model.residuals, directions)[:, None])
        chunk, df = _VALUES_PER_CHUNK // max(samples, len(genes)), len(genes) - 1
        scatters = np.r_[observed, resample(permuted, self.replicates, chunk)]
        p_values = chdtrc(df, df * scatters / scatters.mean(axis=0).clip(1e-300)).clip(1e-300)
        shares = np.array(rules.COMMON_PERIOD_SHARES)[model.design.shared]
        statistics = -2 * np.log((p_values * shares.sum() / shares).min(axis=1).clip(max=1))
        method = "score test, permuted samples"
        return resampled_test(statistics[0], statistics[1:], len(shares) * df, method)


def _about_fit_of(
    null: Problem, fit: CultureFit, genes: np.ndarray, correlations: Point
) -> Linearised:
    """Linearise about the weighted least-squares fit of a null model, with the fit's noise."""
    model, values = fit.linearised, fit.working_values[genes]
    gapped = np.where(null.observations.seen, values, np.nan)
    curves = weighted_least_squares(null, gapped, model.scale[genes])[0]
    return Linearised.about(null, curves, values, correlations, model.factors.take(genes))
