"""False discovery rates. Missing values stay missing and do not count as tests."""

import numpy as np

from bayescycle.errors import InputError


def check_fdr(fdr: float) -> None:
    """Refuse a false discovery rate unless it is a probability."""
    if not 0 < fdr < 1:
        raise InputError(f"fdr must lie between 0 and 1, such as 0.05; got {fdr}.")


def benjamini_hochberg(p_values: np.ndarray) -> np.ndarray:
    """Return the q-values of Benjamini and Hochberg (1995)."""
    p_values = np.asarray(p_values, float)
    tested = np.sort(p_values[~np.isnan(p_values)])
    steps = tested * len(tested) / np.arange(1, len(tested) + 1)
    return _look_up(p_values, tested, np.minimum.accumulate(steps[::-1])[::-1])


def bayesian_q_values(null_probabilities: np.ndarray) -> np.ndarray:
    """Return the expected share of false calls in the shortest list that includes each item."""
    null_probabilities = np.asarray(null_probabilities, float)
    tested = np.sort(null_probabilities[~np.isnan(null_probabilities)])
    return _look_up(null_probabilities, tested, tested.cumsum() / np.arange(1, len(tested) + 1))


def _look_up(scores: np.ndarray, ordered: np.ndarray, q_values: np.ndarray) -> np.ndarray:
    """Give tied scores the q-value of the last of them, so that input order does not matter."""
    result = np.full(scores.shape, np.nan)
    known = ~np.isnan(scores)
    result[known] = q_values[np.searchsorted(ordered, scores[known], side="right") - 1]
    return result
