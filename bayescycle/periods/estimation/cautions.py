"""Reasons to doubt a culture's fit that its intervals do not show."""

import numpy as np
from scipy.special import fdtrc

from bayescycle.curves.quadrature import wave
from bayescycle.linear import regression
from bayescycle.periods import rules
from bayescycle.periods.estimation.culture_fit import CultureFit
from bayescycle.periods.estimation.grid import log_frequencies, orthonormal_pairs
from bayescycle.periods.estimation.trajectory import AMPLITUDE, PERIOD, PHASE, SIGMA


def cautions(fit: CultureFit) -> list[str]:
    """Return what a reader must know before trusting the estimates, in plain sentences."""
    problem = fit.problem
    (low, high), largest = problem.bounds.period, problem.bounds.sigma
    period, sigma = fit.curves[:, PERIOD], fit.curves[:, SIGMA]
    period_on_bound, sigma_on_bound = problem.bounds.touched(period, sigma)
    span = np.ptp(problem.observations.times)
    findings = [
        (
            period_on_bound,
            f"The period lies on a bound of its search range, {low:.4g} to {high:.4g}, so it "
            "is not an estimate: widen the range, or check that the genes cycle",
        ),
        (
            sigma_on_bound,
            f"Sigma lies on its upper bound of {largest:g}: the wave is gone within one cycle",
        ),
        (
            (period > span) & (problem.terms.drifts or low < high),
            "The samples cover less than one cycle, so a trend can pass for the wave",
        ),
    ]
    notes = [
        f"{text}." if problem.periods == "shared" else f"{text} ({hit.sum()} of the genes)."
        for hit, text in findings
        if hit.any()
    ]
    if problem.periods == "shared" and _chance_of_waves(fit) > rules.CHANCE_OF_WAVES:
        notes.append("Noise alone could make waves this strong, so these genes may not cycle.")
    if problem.periods == "shared" and low < high and (rival := _rival_period(fit)):
        notes.append(
            f"A period near {rival:.3g} fits nearly as well, which the intervals do not show: "
            "narrow the period range if you know better, or add markers."
        )
    if not fit.converged:
        notes.append("The search for the mode stopped before it converged.")
    return notes


def _chance_of_waves(fit: CultureFit) -> float:
    """A rough p-value for all the amplitudes together, allowing for the search over periods."""
    scores = fit.curves[:, AMPLITUDE] ** 2 / fit.covariance.own[:, AMPLITUDE, AMPLITUDE]
    scores *= fit.linearised.own_share[:, 0] if fit.point else 1
    observations = fit.problem.observations
    tries = len(log_frequencies(fit.problem.bounds.period, np.ptp(observations.times), 0))
    return float(tries * fdtrc(2 * len(scores), fit.problem.linear_df.sum(), scores.mean() / 2))


def _rival_period(fit: CultureFit) -> float | None:
    """Return another peak of the profile over periods, if the data hardly rule it out."""
    problem, period = fit.problem, fit.curves[0, PERIOD]
    reach = rules.RIVAL_ERRORS * min(np.sqrt(fit.covariance.shared[0, 0]) / period, 1.0)
    frequencies = log_frequencies(problem.bounds.period, 4 * np.ptp(problem.observations.times), 0)
    grid = np.log(2 * np.pi) - frequencies
    explained = _profile(fit, np.r_[np.exp(grid), period * np.exp([-reach, reach])])
    profile, edge = explained[:-2], explained[-2:].mean()
    before, here, after = profile[:-2], profile[1:-1], profile[2:]
    peaks = (here > before) & (here > after)
    heights = here + (before - after) ** 2 / (8 * np.where(peaks, 2 * here - before - after, 1))
    apart = np.abs(grid[1:-1] - np.log(period)) > reach + np.abs(np.diff(grid)[1:])
    rivals = np.flatnonzero(peaks & apart & (heights > edge))
    return float(np.exp(grid[1 + rivals[heights[rivals].argmax()]])) if len(rivals) else None


def _profile(fit: CultureFit, periods: np.ndarray) -> np.ndarray:
    """The sum of squares that each period explains, with the fitted wave shifted to that period."""
    observations, (period, sigma) = fit.problem.observations, fit.curves[0, :2]
    terms, times = fit.problem.terms, observations.times
    fitted = wave(times, period, sigma)
    released = fit.curves[:, AMPLITUDE] * np.exp(1j * fit.curves[:, PHASE])
    cycles = (released[:, None] * fitted).real + fit.residuals
    cycles = cycles / fit.problem.variances.scales(fit.linearised.scale)[:, None]
    others = np.c_[terms.trend(times - observations.middle), terms.matrix(times)]
    cycles, basis, explained = np.linalg.qr(cycles, mode="r"), regression.span(others), []
    for some in np.array_split(periods[:, None], 1 + len(periods) // 500):
        waves = fitted * np.exp(2j * np.pi * times * (1 / some - 1 / period))
        pairs = orthonormal_pairs(np.stack([waves.real, waves.imag], axis=1), basis)
        scores = pairs.reshape(-1, len(times)) @ cycles.T
        explained.append((scores.reshape(len(some), -1) ** 2).sum(axis=1))
    return np.concatenate(explained)
