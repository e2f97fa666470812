"""The density of each value given all the others, which is what LOO needs under correlated noise.

Moving one value moves a few of its own gene's shocks and, through the shared noise, a little of
every other gene's at those samples. The conditional density is the joint one along that line,
normalised: in closed form for Gaussian shocks (Bürkner, Gabry and Vehtari 2021), and by quadrature
for Student-t ones, where the other genes' moves are taken to second order if they are small.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayescycle.parallel import map_chunks
from bayescycle.periods.bayes.culture_draws import CultureDraws
from bayescycle.periods.estimation import likelihood
from bayescycle.periods.estimation.likelihood import Point
from bayescycle.periods.estimation.observations import Observations
from bayescycle.periods.estimation.shared_noise import SharedNoise, own_precision

# Beyond this many entries, single precision halves the memory at no cost to LOO.
_DOUBLE_ENTRIES = 10_000_000
_STEPS = np.linspace(-4.0, 4.0, 33)
# A root-mean-square move of the other genes' shocks, up to which a second order is enough.
_SMALL_MOVE = 0.25


def log_likelihood_by_value(cultures: Sequence[CultureDraws]) -> np.ndarray:
    """Return the log density of each value given all the others, (chain, draw, values)."""
    sizes = [culture.problem.observations.counts.sum() for culture in cultures]
    return _over_draws(cultures, sizes, Conditionals.log_density)


def log_likelihood_by_time(cultures: Sequence[CultureDraws]) -> np.ndarray:
    """Return that of all the values of each environment's each time, (chain, draw, times)."""
    sizes = [culture.problem.observations.time_index[-1] + 1 for culture in cultures]
    return _over_draws(cultures, sizes, Conditionals.log_density_of_times)


def _over_draws(
    cultures: Sequence[CultureDraws], sizes: Sequence[int], density: Callable[..., np.ndarray]
) -> np.ndarray:
    shape = (len(cultures[0]), sum(sizes))
    found = np.empty(shape, float if np.prod(shape) <= _DOUBLE_ENTRIES else np.float32)

    def fill(culture: CultureDraws, given: Conditionals, out: np.ndarray, draws: slice) -> None:
        run = culture.run(draws)
        out[draws] = density(given, run.residuals, run.point)

    for culture, out in zip(cultures, np.split(found, np.cumsum(sizes)[:-1], axis=1), strict=True):
        work = partial(fill, culture, Conditionals(culture.problem.observations), out)
        map_chunks(work, len(culture), culture.chunk_size)
    return found.reshape(cultures[0].posterior.sizes["chain"], -1, shape[1])


@dataclass(frozen=True, eq=False)
class Conditionals:
    """Pointwise conditional log densities for one environment."""

    observations: Observations

    @cached_property
    def _probes(self) -> np.ndarray:
        """Sets of values, (sets, genes, samples), in which no two move the same innovation."""
        observations = self.observations
        present = np.logical_or.reduceat(observations.seen, self._firsts, axis=1)
        parity = np.cumsum(present, axis=1)[:, observations.time_index] % 2
        place = np.arange(len(observations.times)) - self._firsts[observations.time_index]
        colours = np.where(observations.seen, 2 * place + parity, -1)
        return colours == np.arange(colours.max() + 1)[:, None, None]

    @cached_property
    def _firsts(self) -> np.ndarray:
        return np.unique(self.observations.time_index, return_index=True)[1]

    @cached_property
    def _moved(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each value, (slots, values): its probe's entries that it moves, and which are real.

        These are its own sample, the replicates of its time, and those of its gene's next time.
        """
        observations, samples = self.observations, len(self.observations.times)
        genes, columns = np.nonzero(observations.seen)
        sizes, times = np.bincount(observations.time_index), len(self._firsts)
        present = np.logical_or.reduceat(observations.seen, self._firsts, axis=1)
        upcoming = np.where(present, np.arange(times), times)
        upcoming = np.minimum.accumulate(upcoming[:, ::-1], axis=1)[:, ::-1]
        now = observations.time_index[columns]
        following = np.c_[upcoming[:, 1:], np.full(len(present), times)][genes, now]
        steps, targets, real = np.arange(sizes.max())[:, None], [], []
        for time, turn in [(now, columns - self._firsts[now]), (following.clip(max=times - 1), 0)]:
            targets.append(self._firsts[time] + (steps + turn) % sizes[time])
            real.append(steps < sizes[time])
        real[1] &= following < times
        entries = genes * samples + np.concatenate(targets)
        probes = self._probes.argmax(axis=0)[genes, columns]
        return entries, probes * observations.seen.size + entries, np.concatenate(real)

    def _steps(self, point: Point) -> np.ndarray:
        """How far each value's innovations move as it moves by one, (draws, slots, values)."""
        _, probe_entries, real = self._moved
        stacked = {name: value[:, None] for name, value in point.items()}
        serial = likelihood.serial_noise(self.observations.lags, stacked)
        responses = serial.whiten(np, self._probes * 1.0)[0] * own_precision(np, point)[:, None]
        return responses.reshape(len(responses), -1).take(probe_entries, axis=1) * real

    def log_density_of_times(self, residuals: np.ndarray, point: Point) -> np.ndarray:
        """Return (draws, times): the Gaussian density of each time's values given the other times.

        If those values move the shocks z by the matrix A, their precision is Q = AᵀA, and the log
        density is ½ log det(Q/2π) − ½ zᵀA Q⁻¹ Aᵀz.
        """
        observations, draws = self.observations, len(residuals)
        shocks, steps = (
            likelihood.shocks_of(observations.lags, residuals, point),
            self._steps(point),
        )
        factors = SharedNoise.of(np, {name: value[:, None] for name, value in point.items()})
        entries, _, real = self._moved
        time_of_value = observations.time_index[np.nonzero(observations.seen)[1]]
        densities = np.zeros((draws, len(self._firsts)))
        for time in np.unique(time_of_value):
            slots, values = np.nonzero(real & (time_of_value == time))
            genes, samples = np.divmod(entries[slots, values], residuals.shape[-1])
            moved, place = np.unique_inverse(samples)
            left_out, row = np.unique_inverse(values)
            moves = np.zeros((draws, len(left_out), len(observations.seen), len(moved)))
            moves[:, row, genes, place] = steps[:, slots, values]
            moves = factors.whiten(np, observations.seen[:, moved], moves).reshape(
                *moves.shape[:2], -1
            )
            precision, pull = moves @ moves.mT, moves @ shocks[..., moved].reshape(draws, -1, 1)
            squares = (pull * np.linalg.solve(precision, pull)).sum((1, 2))
            densities[:, time] = (
                np.linalg.slogdet(precision / (2 * np.pi)).logabsdet - squares
            ) / 2
        return densities

    def log_density(self, residuals: np.ndarray, point: Point) -> np.ndarray:
        """Return (draws, values), for residuals (draws, genes, samples) and their points."""
        lags, draws = self.observations.lags, len(residuals)
        entries, steps = self._moved[0], self._steps(point)
        shocks = likelihood.shocks_of(lags, residuals, point)

        def at_entries(array: np.ndarray) -> np.ndarray:
            return array.reshape(draws, -1).take(entries, axis=1)

        leaks = SharedNoise.of(np, point).leaks(lags.seen)
        kept, derivatives, bends = map(at_entries, _across_genes(lags.seen, shocks, leaks, point))
        own, moves, derivative = at_entries(shocks), steps * kept, (steps * derivatives).sum(axis=1)
        curvature = (steps**2 * bends).sum(axis=1).clip(0)
        precision = curvature + (moves**2).sum(axis=1)
        if "nu" not in point:
            derivative += (moves * own).sum(axis=1)
            return (np.log(precision / (2 * np.pi)) - derivative**2 / precision) / 2

        centre, width = -own[:, 0] / moves[:, 0], 1 / np.sqrt(precision)
        nu = point["nu"][:, None] + 0 * centre
        terms = own.swapaxes(0, 1)[None], moves.swapaxes(0, 1)[None]
        densities = -_log_integral(*terms, nu, centre, width, derivative, curvature)

        leaked = at_entries(_across_genes(lags.seen, shocks, leaks, {})[2])
        leaked = (steps**2 * leaked).sum(axis=1) / len(lags.seen)
        draw, value = far = np.nonzero((np.abs(centre) + width) ** 2 * leaked > _SMALL_MOVE**2)
        genes, columns = np.divmod(entries[:, value], residuals.shape[-1])
        moved = (np.arange(len(lags.seen))[:, None, None] == genes) * 1.0
        for basis, leak in leaks:
            moved -= basis[draw, :, 0].T[:, None] * leak[draw, genes, columns]
        moved *= steps[draw, :, value].T * lags.seen[:, columns]
        terms = shocks.swapaxes(0, 1)[:, draw, columns], moved
        densities[far] = -_log_integral(*terms, nu[far], centre[far], width[far], 0, 0)
        return densities


def _across_genes(
    seen: np.ndarray, shocks: np.ndarray, leaks: list[tuple[np.ndarray, np.ndarray]], point: Point
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What a unit step in each innovation does within its sample.

    Return how far its own shock moves, and the derivative and the curvature of minus the log
    density of the other genes' shocks.
    """
    pull, bend = likelihood.shock_derivatives(shocks, point)
    lost, derivative, curvature = np.zeros((3, *shocks.shape))
    for basis, leak in leaks:
        lost += basis * leak
        derivative -= leak * (basis.mT @ pull)
        curvature += leak * sum(x * ((basis * other).mT @ (bend * seen)) for other, x in leaks)
    return 1 - lost, derivative + lost * pull, curvature - lost**2 * bend


def _log_integral(
    shocks: np.ndarray,
    moves: np.ndarray,
    nu: np.ndarray,
    centre: np.ndarray,
    width: np.ndarray,
    derivative: np.ndarray | float,
    curvature: np.ndarray | float,
) -> np.ndarray:
    """Integrate the joint density along each value, relative to the density where it lies.

    Student-t `shocks` and their `moves` are (genes, slots, ...); any other genes enter by
    `derivative` and `curvature`. The nodes lie about the `centre`, and spread with the heavy tails.
    """
    shocks, moves = shocks / np.sqrt(nu), moves / np.sqrt(nu)
    # Past a few widths the expansion no longer holds, and must not outgrow the tails.
    limits = np.minimum(centre - 10 * width, 0), np.maximum(centre + 10 * width, 0)

    def log_density(shift: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            logs = np.log((1 + (shocks + moves * shift) ** 2).prod(axis=0)).sum(axis=0)
        near = shift.clip(*limits)
        return -(nu + 1) / 2 * logs - near * (derivative + curvature * near / 2)

    peak = log_density(centre)
    total = sum(
        np.cosh(s) * np.exp(log_density(centre + width * np.sinh(s)) - peak) for s in _STEPS
    )
    return np.log(total * width * (_STEPS[1] - _STEPS[0])) + peak - log_density(0 * centre)
