"""Bootstrap tests that refit every replicate, with the least squares and Eq. 2 of the paper."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayescycle.inference.hypothesis import HypothesisTest
from bayescycle.inference.resampling import (
    default_block_length,
    fill_gaps,
    moving_blocks,
    resample,
    resampled_test,
)
from bayescycle.inference.sandwich import BlockCovariance, invert
from bayescycle.inference.wald import wald_statistic
from bayescycle.periods.estimation import likelihood
from bayescycle.periods.estimation.culture_fit import CultureFit, published_sandwich
from bayescycle.periods.estimation.mode import least_squares
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import SIGMA
from bayescycle.periods.hypotheses.constraints import Constraints, working_values
from bayescycle.periods.hypotheses.null_fit import fit_null

type Measure = Callable[[np.ndarray, BlockCovariance], np.ndarray]

_VALUES_PER_CHUNK = 200_000


@dataclass(frozen=True)
class MovingBlocks:
    """The published resampling: blocks of consecutive residuals of the null fit."""

    length: int | None = None
    name = "moving-block bootstrap"

    def draw(
        self,
        fit: CultureFit,
        genes: np.ndarray,
        null: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return `count` sets of noise for some of a fit's genes, whose null means are `null`."""
        observations = fit.problem.observations
        length = (
            default_block_length(observations.time_index[-1] + 1)
            if self.length is None
            else self.length
        )
        residuals = fill_gaps(observations.filled[genes] - null, observations.seen[genes])
        return residuals[:, moving_blocks(observations.time_index, length, count, rng)].swapaxes(
            0, 1
        )


@dataclass(frozen=True)
class Whitened:
    """Resampling of whole samples' innovations, which then get their serial correlation back."""

    name = "whitened bootstrap"

    def draw(
        self,
        fit: CultureFit,
        genes: np.ndarray,
        null: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return `count` sets of noise for some of a fit's genes."""
        model, observations = fit.linearised, fit.problem.take(genes).observations
        pool = (model.innovations * model.scale[:, None] * np.sqrt(model.own_share))[genes]
        sources = rng.integers(len(observations.times), size=(count, len(observations.times)))
        innovations = pool[:, sources].swapaxes(0, 1) * observations.seen
        return likelihood.serial_noise(observations.lags, model.correlations).colour(innovations)


@dataclass(frozen=True)
class Bootstrap:
    """A way to resample, a number of replicates, and the source of randomness."""

    scheme: MovingBlocks | Whitened
    replicates: int
    rng: np.random.Generator

    def run(
        self,
        fit: CultureFit,
        alternative: Problem,
        null: np.ndarray,
        measure: Measure,
        genes: np.ndarray,
    ) -> np.ndarray:
        """Return `measure` of the alternative's fit to the data (row 0) and to each replicate."""
        observations = alternative.observations
        means = alternative.means(null)

        def refit(values: np.ndarray) -> np.ndarray:
            curves, sse = least_squares(alternative, np.where(observations.seen, values, np.nan))
            return measure(curves, published_sandwich(alternative, curves, sse))

        def refit_resamples(count: int) -> np.ndarray:
            return refit(means + self.scheme.draw(fit, genes, means, count, self.rng))

        observed = refit(observations.values[None])
        resampled = resample(refit_resamples, self.replicates, _VALUES_PER_CHUNK // means.size)
        return np.concatenate([observed, resampled])

    def conclude(self, statistics: np.ndarray, df: int) -> HypothesisTest:
        """Test the data's statistic, which comes first, against those of the replicates."""
        return resampled_test(statistics[0], statistics[1:], df, self.scheme.name)

    def test(self, fits: Sequence[CultureFit], constraints: Constraints) -> HypothesisTest:
        """Test any hypothesis; each culture that it involves is resampled on its own."""
        used = constraints.used.copy()
        genes, problems = {}, {}
        for culture in np.unique(used["culture"]):
            problem, mine = fits[culture].problem, used["culture"] == culture
            genes[culture] = np.arange(len(problem.observations.values))
            if problem.periods == "per_gene":
                # Each gene has a fit of its own, so the others need no refitting.
                genes[culture], used.loc[mine, "block"] = np.unique(
                    used.loc[mine, "block"], return_inverse=True
                )
            problems[culture] = problem.take(genes[culture])
        starts = {c: least_squares(p, p.observations.values)[0] for c, p in problems.items()}
        nulls = fit_null(problems, starts, replace(constraints, used=used))
        values, covariance = self._replicate(fits, problems, genes, nulls, used.to_dict("series"))
        errors = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        h, derivatives = constraints.evaluate(values, errors)
        return self.conclude(
            wald_statistic(h, derivatives @ covariance @ derivatives.mT), h.shape[1]
        )

    def _replicate(
        self,
        fits: Sequence[CultureFit],
        problems: Mapping[int, Problem],
        genes: Mapping[int, np.ndarray],
        nulls: Mapping[int, np.ndarray],
        used: Mapping[str, np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the used parameters and their covariance, for the data and each replicate."""
        cultures, blocks, slots = (np.asarray(used[n]) for n in ("culture", "block", "slot"))
        values = np.empty((self.replicates + 1, len(slots)))
        covariance = np.zeros((*values.shape, len(slots)))
        for culture, problem in problems.items():
            mine = np.flatnonzero(cultures == culture)
            measure = _estimates_and_covariance(blocks[mine], slots[mine])
            found = self.run(fits[culture], problem, nulls[culture], measure, genes[culture])
            values[:, mine], covariance[:, mine[:, None], mine] = found[:, 0], found[:, 1:]
        return values, covariance

    def each_attenuation(self, fit: CultureFit, genes: np.ndarray) -> list[HypothesisTest]:
        """Test σ = 0 in some genes, each with a period of its own."""
        alternative = fit.problem.take(genes).with_own_periods()
        null = least_squares(alternative.without_attenuation(), alternative.observations.values)[0]

        def measure(curves: np.ndarray, covariance: BlockCovariance) -> np.ndarray:
            return curves[..., SIGMA] ** 4 / covariance.own[..., SIGMA, SIGMA].clip(1e-300)

        statistics = self.run(fit, alternative, null, measure, genes)
        return [self.conclude(column, 1) for column in statistics.T]

    def common_period(self, fit: CultureFit, genes: np.ndarray) -> HypothesisTest:
        """Test one period and σ for all the genes against one for each."""
        alternative = fit.problem.take(genes).with_own_periods()
        shared = alternative.with_shared_period()
        null, slots = least_squares(shared, shared.observations.values)[0], shared.slots[1]

        def measure(curves: np.ndarray, covariance: BlockCovariance) -> np.ndarray:
            # Eq. 2 makes these genes independent, so W is their scatter about the weighted mean.
            to_sigma = np.where(np.arange(curves.shape[-1]) == SIGMA, 2 * curves, 1)[..., slots]
            precision = invert(covariance.own[..., slots, :][..., slots])
            precision *= to_sigma[..., :, None] * to_sigma[..., None, :]
            pulls = np.matvec(precision, curves[..., slots])
            centre = np.matvec(invert(precision.sum(-3)), pulls.sum(-2))
            away = curves[..., slots] - centre[..., None, :]
            return np.vecdot(away, np.matvec(precision, away)).sum(-1)

        statistics = self.run(fit, alternative, null, measure, genes)
        return self.conclude(statistics, len(slots) * (len(null) - 1))


def _estimates_and_covariance(blocks: np.ndarray, slots: np.ndarray) -> Measure:
    """A measure with some parameters in its first row and their covariance below."""

    def measure(curves: np.ndarray, covariance: BlockCovariance) -> np.ndarray:
        values = working_values(curves[:, blocks, slots], slots)
        return np.concatenate([values[:, None], covariance.between(blocks, slots)], axis=1)

    return measure
