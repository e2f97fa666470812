"""Tests that resample the linearised model, so that no replicate needs a refit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from bayescycle.inference.hypothesis import HypothesisTest
from bayescycle.inference.resampling import resample, resampled_test
from bayescycle.inference.sandwich import BlockDesign
from bayescycle.periods.estimation.culture_fit import CultureFit
from bayescycle.periods.estimation.mode import weighted_least_squares
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.sandwich import Linearised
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
        model = _about_fit_of(null, fit, genes)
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
        """Test one period and σ for all the genes against one for each, by the score.

        Permuting whole samples of the whitened residuals keeps whatever noise the genes share.
        """
        model = fit.linearised
        if fit.problem.periods != "shared" or len(genes) < len(fit.curves):
            model = _about_fit_of(fit.problem.take(genes).with_shared_period(), fit, genes)
        unit = np.sqrt(model.own_share)
        directions, lengths = np.linalg.qr(model.design.eliminated[1] * unit[..., None])
        _, samples, count = directions.shape
        innovations = model.innovations * unit
        together = BlockDesign(lengths.reshape(1, -1, count), list(range(count)), [])

        def statistic(scores: np.ndarray) -> np.ndarray:
            # What a move of the shared period and σ would explain is no evidence against them.
            stacked = scores.transpose(0, 2, 1).reshape(1, len(genes) * count, -1)
            return (together.regress(stacked)[1][0] ** 2).sum(axis=0)

        def permuted(size: int) -> np.ndarray:
            orders = self.rng.permuted(np.tile(np.arange(samples), (size, 1)), axis=1)
            pairs = zip(innovations, directions, strict=True)
            return statistic(np.array([series.take(orders) @ along for series, along in pairs]))

        (observed,) = statistic(np.vecmat(model.residuals * unit, directions)[:, None])
        null = resample(permuted, self.replicates, _VALUES_PER_CHUNK // max(samples, len(genes)))
        df = count * (len(genes) - 1)
        return resampled_test(observed, null, df, "score test, permuted samples")


def _about_fit_of(null: Problem, fit: CultureFit, genes: np.ndarray) -> Linearised:
    """Linearise about the weighted least-squares fit of a null model, with the fit's noise."""
    model, values = fit.linearised, fit.working_values[genes]
    gapped = np.where(null.observations.seen, values, np.nan)
    curves = weighted_least_squares(null, gapped, model.scale[genes])[0]
    return Linearised.about(null, curves, values, model.correlations, model.factors.take(genes))
