"""Generalised least squares of many genes on many waves, with a linear trend and gaps."""

from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from bayescycle.compiling import compiled
from bayescycle.periods.screening.noise_shapes import noise_shapes


class Regressions(NamedTuple):
    """Sufficient statistics under one covariance, with each gene's trend integrated out."""

    squares: np.ndarray  # gene: the sum of squares about the trend
    log_determinant: np.ndarray  # gene
    projections: np.ndarray  # gene × 2 × wave
    gram: np.ndarray  # gene × 3 × wave: the entries 00, 01 and 11


class Residuals(NamedTuple):
    """What each noise shape makes of each gene's residuals."""

    squares: np.ndarray  # shape × gene
    log_determinant: np.ndarray  # shape × gene
    freedom: np.ndarray  # gene


class Estimates(NamedTuple):
    """β̂ = (x, y) and its covariance at unit noise, as shape × gene arrays."""

    x: np.ndarray
    y: np.ndarray
    xx: np.ndarray
    xy: np.ndarray
    yy: np.ndarray


class Regressor:
    """Regresses genes on each pair of columns of `waves` (sample × 2 × wave), under one shape."""

    def __init__(self, precision: np.ndarray, log_determinant: float, waves: np.ndarray) -> None:
        self._precision, self._log_determinant = precision, log_determinant
        self._waves = np.tensordot(precision, waves, 1)
        self._gram = (waves[:, [0, 0, 1]] * self._waves[:, [0, 1, 1]]).sum(axis=0)

    def __call__(self, filled: np.ndarray, gaps: np.ndarray) -> Regressions:
        """`filled` is gene × sample, with any finite value where `gaps` is true."""
        scores = filled @ self._precision
        result = Regressions(
            squares=np.vecdot(scores, filled),
            log_determinant=np.full(len(filled), self._log_determinant),
            projections=np.tensordot(filled, self._waves, 1),
            gram=np.repeat(self._gram[None], len(filled), axis=0),
        )
        if gaps.any():
            _integrate_gaps(self._precision, self._waves, scores, gaps, result)
        return result


def regressors_for(
    times: np.ndarray, replicates: np.ndarray, waves: np.ndarray, shapes: np.ndarray | None = None
) -> list[Regressor]:
    """Return a regressor on complex `waves` for each shape of noise, or for those of a mask."""
    precisions, columns = _precisions(tuple(times), tuple(replicates)), wave_columns(waves)
    chosen = precisions if shapes is None else compress(precisions, shapes)
    return [Regressor(*precision, columns) for precision in chosen]


@lru_cache(maxsize=1)
def _precisions(
    times: tuple[float, ...], replicates: tuple[str, ...]
) -> list[tuple[np.ndarray, float]]:
    """Each shape's precision with the trend projected out, and its restricted log determinant."""
    trend, results = trend_columns(np.array(times)), []
    for covariance in noise_shapes(np.array(times), np.array(replicates)):
        inverse = np.linalg.inv(covariance)
        weighted = inverse @ trend
        information = trend.T @ weighted
        precision = inverse - weighted @ np.linalg.solve(information, weighted.T)
        results.append((precision, sum(np.linalg.slogdet(m)[1] for m in (covariance, information))))
    return results


def regress_on_wave(regressors: list[Regressor], values: np.ndarray) -> tuple[Estimates, Residuals]:
    """Fit one wave to every gene, under each shape of noise."""
    filled, gaps = centre(values)
    squares, log_determinant, projections, gram = map(
        np.array, zip(*(regressor(filled, gaps) for regressor in regressors), strict=True)
    )
    u, v = np.moveaxis(projections[..., 0], -1, 0)
    uu, uv, vv = np.moveaxis(gram[..., 0], -1, 0)
    # The ridge keeps a wave that the times cannot resolve from dividing by zero.
    ridge = 1e-9 * (uu + vv) + 1e-100
    uu, vv = uu + ridge, vv + ridge
    determinant = uu * vv - uv * uv
    xx, xy, yy = vv / determinant, -uv / determinant, uu / determinant
    x, y = xx * u + xy * v, xy * u + yy * v
    left = np.maximum(squares - x * u - y * v, 1e-12 * (filled**2).sum(axis=1))
    freedom = (~gaps).sum(axis=1) - 4.0
    residuals = Residuals(left, log_determinant + np.log(determinant), freedom)
    return Estimates(x, y, xx, xy, yy), residuals


@compiled
def _integrate_gaps(
    precision: np.ndarray, waves: np.ndarray, scores: np.ndarray, gaps: np.ndarray, out: Regressions
) -> None:
    """Integrate the missing values out exactly: a Schur complement, one gap at a time."""
    samples, _, count = waves.shape
    where = np.empty(samples, np.intp)
    factor, score = np.empty((samples, samples)), np.empty(samples)
    wave = np.empty((samples, 2, count))
    for gene in range(len(gaps)):
        row = 0
        for sample in range(samples):
            if not gaps[gene, sample]:
                continue
            where[row] = sample
            for column in range(row + 1):
                rest = precision[sample, where[column]]
                for k in range(column):
                    rest -= factor[row, k] * factor[column, k]
                factor[row, column] = rest / factor[column, column] if column < row else rest**0.5
            pivot = factor[row, row]
            score[row] = scores[gene, sample] / pivot
            for part in range(2):
                for j in range(count):
                    wave[row, part, j] = waves[sample, part, j] / pivot
            for k in range(row):
                loading = factor[row, k] / pivot
                score[row] -= loading * score[k]
                for part in range(2):
                    for j in range(count):
                        wave[row, part, j] -= loading * wave[k, part, j]
            out.squares[gene] -= score[row] ** 2
            out.log_determinant[gene] += 2 * np.log(pivot)
            for j in range(count):
                x, y = wave[row, 0, j], wave[row, 1, j]
                out.projections[gene, 0, j] -= score[row] * x
                out.projections[gene, 1, j] -= score[row] * y
                out.gram[gene, 0, j] -= x * x
                out.gram[gene, 1, j] -= x * y
                out.gram[gene, 2, j] -= y * y
            row += 1


def centre(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what a `Regressor` takes: centred values with zeros in the gaps, and the gaps."""
    gaps = np.isnan(values)
    return np.where(gaps, 0, values - np.nanmean(values, axis=1, keepdims=True)), gaps


def trend_columns(times: np.ndarray) -> np.ndarray:
    """The regressors of a slope and an intercept, free of the unit of time."""
    return np.vander((times - times.mean()) / times.std(), 2)


def wave_columns(waves: np.ndarray) -> np.ndarray:
    """Turn complex wave × sample into the sample × 2 × wave regressors of K cos φ and K sin φ."""
    return np.stack([waves.real.T, -waves.imag.T], axis=1)
