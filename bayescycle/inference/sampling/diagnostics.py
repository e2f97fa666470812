"""Judging a sampler's draws by R-hat, the effective sample size and divergences."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from bayescycle.inference.verdict import ConvergenceWarning, Verdict
from bayescycle.parallel import map_chunks

MAX_R_HAT = 1.01
MIN_ESS = 400
# Among thousands of well-mixed quantities a few pass any tight limit on R-hat by chance.
_CHANCE_SHARE, _CHANCE_R_HAT = 0.002, 1.02
_QUANTITIES_PER_CHUNK = 40


def warn_unless_converged(verdict: Verdict) -> None:
    if not verdict.converged:
        warnings.warn(str(verdict), ConvergenceWarning, stacklevel=3)


def diagnose(idata: Any, names: Iterable[str] | None = None, angles: Iterable[str] = ()) -> Verdict:
    """Judge the named variables of a posterior, or all.

    Variables in `angles` are judged by their distance from their circular mean.
    """
    from arviz_stats.base import array_stats

    labels, columns = [], []
    for name in idata.posterior.data_vars if names is None else names:
        draws = idata.posterior[name].transpose(..., "chain", "draw").to_numpy()
        draws = draws.reshape(-1, *draws.shape[-2:])
        if name in angles:
            turns = np.exp(1j * draws)
            draws = np.angle(turns * turns.mean((1, 2), keepdims=True).conj())
        columns.append(draws)
        labels += [name] * len(draws)
    draws = np.concatenate(columns)
    # Constant or absent values have no diagnostics; if nothing moved, NaNs fail the verdict.
    varying = np.ptp(draws, axis=(1, 2)) > 0
    if varying.any():
        draws, labels = draws[varying], list(np.array(labels)[varying])
    # R-hat needs two chains; the halves of a single one serve.
    half = draws.shape[2] // 2
    chains = draws if draws.shape[1] > 1 else draws[..., : 2 * half].reshape(-1, 2, half)

    def measure(some: slice) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            bulk = array_stats.ess(draws[some], method="bulk")
            tail = array_stats.ess(draws[some], method="tail", prob=(0.05, 0.95))
            return np.array([array_stats.rhat(chains[some]), bulk, tail])

    r_hat, bulk, tail = np.hstack(map_chunks(measure, len(draws), _QUANTITIES_PER_CHUNK))
    r_hat = np.nan_to_num(r_hat, nan=np.inf, posinf=np.inf)
    ess = np.nan_to_num(np.minimum(bulk, tail))
    statistics = idata.children.get("sample_stats", {})
    divergences = int(statistics["diverging"].sum()) if "diverging" in statistics else 0

    problems = []
    if np.mean(r_hat > MAX_R_HAT) > _CHANCE_SHARE or r_hat.max() > _CHANCE_R_HAT:
        problems.append(
            f"The chains disagree about {labels[r_hat.argmax()]} (R-hat {r_hat.max():.3f}, above "
            f"{MAX_R_HAT}): take more draws, or simplify the model."
        )
    if ess.min() < MIN_ESS:
        problems.append(
            f"There are only {ess.min():.0f} effective draws of {labels[ess.argmin()]}, below "
            f"{MIN_ESS}: take more draws."
        )
    if divergences:
        problems.append(
            f"{divergences} of the transitions diverged: raise target_accept, or narrow the priors."
        )
    return Verdict(float(r_hat.max()), float(ess.min()), divergences, tuple(problems))
