"""Variances that borrow strength from one another."""

import numpy as np
from scipy.special import digamma, polygamma


def moderate(variances: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, float]:
    """Shrink log variances towards their mean, as far as sampling alone explains their scatter.

    Return them, and the mean share of its own value that each keeps. Weights from raw variances
    with few degrees of freedom would let whichever series fits by luck outweigh the rest.
    """
    if len(variances) < 3:
        return variances, 1.0
    sampling = polygamma(1, df / 2)
    logs = np.log(variances) - digamma(df / 2) + np.log(df / 2)
    real = max(logs.var(ddof=1) - sampling.mean(), 0.05)
    kept = real / (real + sampling)
    return np.exp(logs.mean() + kept * (logs - logs.mean())), float(kept.mean())
