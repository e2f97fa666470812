"""How each gene's wave differs between two cultures."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from bayescycle.inference.circular import TURN, circular_mean, wrap_difference
from bayescycle.inference.fdr import benjamini_hochberg
from bayescycle.inference.wald import critical_value, wald_statistic
from bayescycle.periods.screening.calls import Calls, angle_reach

# The null hypothesis allows this difference, as a share of the wave, so that precise data do not
# make every gene change. It is a fortieth of a cycle, or a factor of 1.16 in amplitude.
_TOLERANCE = 0.15
# A gene is kept only if its intervals rule out these.
_LARGE_RATIO, _LARGE_SHIFT = 3.0, 0.25
# The fewest genes called in both cultures that can show an offset.
_OFFSET_GENES = 3


def compare_calls(first: Calls, second: Calls, level: float) -> pd.DataFrame:
    """Return the columns of changes.csv, indexed by the rows of the genes usable in both.

    Each gene's two waves are compared directly, each as a fraction of its own culture's cycle.
    """
    rows, a, b = np.intersect1d(first.rows, second.rows, return_indices=True)
    sizes = np.c_[first.amplitude[a], second.amplitude[b]].clip(1e-100)
    called = np.c_[first.cycling[a], second.cycling[b]]
    # Variances along the amplitude and along the phase, for each gene and culture.
    own = np.stack([first.own_covariance[a], second.own_covariance[b]], axis=1)
    shared = np.stack(
        [c.culture_variance(c.culture_derivatives)[r] for c, r in [(first, a), (second, b)]], axis=1
    )
    delay = wrap_difference(first.phase[a] - second.phase[b])
    both = called.all(axis=1)
    offset, offset_variance = _offset(delay[both], (own[..., 1, 1] / sizes**2).sum(axis=1)[both])
    relative = wrap_difference(delay - offset)
    # With no offset to go by, only the amplitudes can be compared.
    tested = np.nan_to_num(relative)

    # An error in a culture's period turns all its phases alike, so the offset absorbs it.
    covariance = own.copy()
    covariance[..., 0, 0] += shared[..., 0]
    covariance[..., 1, 1] += sizes**2 * offset_variance / 2
    turn = np.array([[np.cos(tested), np.sin(tested)], [-np.sin(tested), np.cos(tested)]])
    turn = turn.transpose(2, 0, 1)
    difference = turn[..., 0] * sizes[:, 1:] - sizes[:, :1] * [1, 0]
    distance = np.linalg.norm(difference, axis=1).clip(1e-100)
    difference *= (1 - _TOLERANCE * sizes.mean(axis=1) / distance).clip(0)[:, None]
    statistic = wald_statistic(difference, covariance[:, 0] + turn @ covariance[:, 1] @ turn.mT)
    freedom = np.minimum(first.waves.freedom[a], second.waves.freedom[b])
    p_value = fdtrc(2, freedom, statistic / 2)
    q_value = benjamini_hochberg(p_value)

    reach = critical_value(level, freedom)

    def shift_reach(variances: np.ndarray) -> np.ndarray:
        spread = np.sqrt((variances / sizes**2).sum(axis=1))
        return angle_reach(reach * spread, np.ones(len(rows))) / TURN

    shift_half = shift_reach(own[..., 1, 1] + shared[..., 1])
    relative_half = shift_reach(covariance[..., 1, 1])
    ratio = sizes[:, 1] / sizes[:, 0]
    lower, upper = _ratio_limits(sizes, reach[:, None] ** 2 * covariance[..., 0, 0])

    changed = (q_value <= first.fdr) & called.any(axis=1)
    absent = np.c_[first.waves.probability[a], second.waves.probability[b]] < 0.5
    absent &= ~called
    shifted = np.abs(relative) > np.abs(np.log(ratio))
    bounded = (lower > 1 / _LARGE_RATIO) & (upper < _LARGE_RATIO)
    bounded &= np.abs(relative) / TURN + relative_half < _LARGE_SHIFT
    classes = {
        "lost": changed & absent[:, 1] & (upper < 1),
        "gained": changed & absent[:, 0] & (lower > 1),
        "shifted": changed & shifted & ~absent.any(axis=1),
        "amplitude": changed & ((upper < 1) | (lower > 1)),
        "kept": called.all(axis=1) & bounded & ~changed,
    }
    columns = {
        "change": np.select(list(classes.values()), list(classes), "undecided"),
        "p_value": p_value,
        "q_value": q_value,
        "cycling": called[:, 0],
        "other_cycling": called[:, 1],
        "amplitude_ratio": ratio,
        "amplitude_ratio_lower": lower,
        "amplitude_ratio_upper": upper,
        **_with_limits("shift", delay / TURN, shift_half),
        **_with_limits("relative_shift", relative / TURN, relative_half),
        "offset": offset / TURN,
    }
    return pd.DataFrame(columns, rows)


def _offset(delays: np.ndarray, variances: np.ndarray) -> tuple[float, float]:
    """Return the delay that the genes share, and its variance. Shifted genes do not move it.

    It is NaN if the genes are too few, or if most of them disagree.
    """
    if len(delays) < _OFFSET_GENES:
        return np.nan, 0.0
    centre = float(circular_mean(delays))
    for _ in range(20):
        # Tukey's biweight, at a scale that narrows with the bulk of the genes.
        distances = wrap_difference(delays - centre)
        scale = 1.4826 * np.median(np.abs(distances - np.median(distances))) + 1e-9
        distances -= (middle := np.median(distances))
        weights = (1 - (distances / (3.5 * scale)) ** 2).clip(0) ** 2
        centre += middle + np.average(distances, weights=weights)
    if np.median(np.abs(wrap_difference(delays - centre))) > TURN / 8:
        return np.nan, 0.0
    spread = max(scale**2, float(np.median(variances)))
    return float(wrap_difference(centre)), 1.3 * spread / len(delays)


def _ratio_limits(sizes: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fieller's limits for second / first; `margins` are squared half-widths."""
    product = sizes.prod(axis=1)
    clear = (sizes**2 - margins).clip(0)
    far = product + np.sqrt((product**2 - clear.prod(axis=1)).clip(0))
    with np.errstate(divide="ignore"):
        return clear[:, 1] / far, far / clear[:, 0]


def _with_limits(name: str, estimate: np.ndarray, half: np.ndarray) -> dict[str, np.ndarray]:
    return {name: estimate, f"{name}_lower": estimate - half, f"{name}_upper": estimate + half}
