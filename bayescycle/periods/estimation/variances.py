"""Whether each gene has a noise variance of its own, or all have one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescycle.linear.moderation import shrink_logs


@dataclass(frozen=True)
class GeneVariances:
    """A variance for each gene, which borrows strength from the other genes'."""

    per_gene = True

    def combine(self, values: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Take a value for each gene to one for each variance: they are the same."""
        return values

    def moderate(self, variances: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the genes' variances for use as weights, and how far each rests on its own."""
        return shrink_logs(variances, df)

    def scales(self, spread: np.ndarray) -> np.ndarray:
        """Return what each gene's residuals are measured against, given their spread."""
        return spread


@dataclass(frozen=True)
class CommonVariance:
    """One variance for all genes, under which the best fit is plain least squares."""

    per_gene = False

    def combine(self, values: np.ndarray, reduce: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Take a value for each gene to one for the variance, by `reduce`."""
        return reduce(values)

    def moderate(self, variances: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the genes' variances as they are, since they weigh nothing."""
        return variances, 1.0

    def scales(self, spread: np.ndarray) -> np.ndarray:
        """Return ones: every gene's residuals count alike."""
        return np.ones(len(spread))


type Variances = GeneVariances | CommonVariance
