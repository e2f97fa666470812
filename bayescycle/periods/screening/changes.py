"""How each gene's wave differs between two environments."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from bayescycle.inference.circular import TURN, wrap_difference
from bayescycle.inference.fdr import benjamini_hochberg
from bayescycle.inference.wald import critical_value, wald_statistic
from bayescycle.periods import rules
from bayescycle.periods.screening.calls import Calls
from bayescycle.periods.screening.shared_shift import SharedShift


def compare_calls(first: Calls, second: Calls, shared: SharedShift, level: float) -> pd.DataFrame:
    """Return the columns of changes.csv, indexed by the rows of the genes usable in both.

    Each gene's two waves are compared directly, each as a fraction of its own cycle. Released
    cultures start at different points of the cycle, so the `shared` shift is taken out first.
    Steady rhythms keep one clock, so their shifts count as they stand.
    """
    rows, a, b = np.intersect1d(first.rows, second.rows, return_indices=True)
    sides, steady = [(first, a), (second, b)], first.culture.steady
    sizes = np.column_stack([calls.wave.amplitude[at] for calls, at in sides]).clip(1e-100)
    called = np.column_stack([calls.cycling[at] for calls, at in sides])
    # Covariances along the amplitude and along the phase, for each gene and environment.
    own = np.stack([calls.wave.polar_covariance[at] for calls, at in sides], axis=1)
    of_culture = np.stack(
        [c.culture_variance(c.culture_derivatives)[at] for c, at in sides], axis=1
    )
    delay = wrap_difference(first.wave.phase[a] - second.wave.phase[b])
    relative = wrap_difference(delay - shared.delay)
    # An error in a period turns all phases alike, so the shared shift absorbs it.
    delay_variances = own[..., 1, 1] + of_culture[..., 1]
    relative_variances = own[..., 1, 1] + sizes**2 * shared.gene_variance / 2

    # With no shared shift to go by, only the amplitudes of two cultures can be compared.
    judged = delay if steady else relative
    tested, covariance = np.nan_to_num(judged), own.copy()
    covariance[..., 0, 0] += of_culture[..., 0]
    covariance[..., 1, 1] = delay_variances if steady else relative_variances
    turn = np.array([[np.cos(tested), np.sin(tested)], [-np.sin(tested), np.cos(tested)]])
    turn = turn.transpose(2, 0, 1)
    difference = turn[..., 0] * sizes[:, 1:] - sizes[:, :1] * [1, 0]
    distance = np.linalg.norm(difference, axis=1).clip(1e-100)
    tolerance = 0.0 if steady else rules.SAME_WAVE
    difference *= (1 - tolerance * sizes.mean(axis=1) / distance).clip(0)[:, None]
    statistic = wald_statistic(difference, covariance[:, 0] + turn @ covariance[:, 1] @ turn.mT)
    # Each environment has its own variance, so the degrees of freedom are Welch's.
    spreads = np.linalg.trace(own).clip(1e-100)
    shares = spreads / spreads.sum(axis=1, keepdims=True)
    df = 1 / (shares**2 / np.c_[first.wave.df[a], second.wave.df[b]]).sum(axis=1)
    p_value = fdtrc(2, df, statistic / 2)
    q_value = benjamini_hochberg(p_value)

    reach = critical_value(level, df)

    def shift_reach(variances: np.ndarray) -> np.ndarray:
        """Half of Fieller's interval, in cycles: all of one once a wave could be absent."""
        sine = reach * np.sqrt((variances / sizes**2).sum(axis=1))
        return np.where(sine < 1, np.arcsin(sine.clip(max=1)), np.pi) / TURN

    ratio = sizes[:, 1] / sizes[:, 0]
    lower, upper = _ratio_limits(sizes, reach[:, None] ** 2 * covariance[..., 0, 0])

    changed = (q_value <= first.fdr) & called.any(axis=1)
    absent = np.c_[first.own_probability[a], second.own_probability[b]] < 0.5
    # The squared distance between two waves is (K₁ − K₂)² + 2 K₁ K₂ (1 − cos Δφ).
    shifted = 2 * ratio * (1 - np.cos(judged)) > (1 - ratio) ** 2
    bounded = (lower > 1 / rules.LARGE_RATIO) & (upper < rules.LARGE_RATIO)
    bounded &= np.abs(judged) / TURN + shift_reach(covariance[..., 1, 1]) < rules.LARGE_SHIFT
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
        **_with_limits("shift", delay / TURN, shift_reach(delay_variances)),
        **_with_limits("relative_shift", relative / TURN, shift_reach(relative_variances)),
        "offset": shared.delay / TURN,
    }
    return pd.DataFrame(columns, rows)


def _ratio_limits(sizes: np.ndarray, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fieller's limits for second / first; `margins` are squared half-widths."""
    product = sizes.prod(axis=1)
    clear = (sizes**2 - margins).clip(0)
    far = product + np.sqrt((product**2 - clear.prod(axis=1)).clip(0))
    with np.errstate(divide="ignore"):
        return clear[:, 1] / far, far / clear[:, 0]


def _with_limits(name: str, estimate: np.ndarray, half: np.ndarray) -> dict[str, np.ndarray]:
    return {name: estimate, f"{name}_lower": estimate - half, f"{name}_upper": estimate + half}
