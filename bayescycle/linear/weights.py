"""Precision weights: a factor for each sample's quality, times one for the size of each count."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.linear import rules
from bayescycle.linear.moderation import moderate, shrink_logs
from bayescycle.linear.regression import Regression, indicators, regress, span

_ROUNDS = 6
_BINS = 20


@dataclass(frozen=True, eq=False)
class Weights:
    """The precision of every value, relative to the gene's others.

    Attributes
    ----------
    samples : array, shape (samples,)
        Each sample's quality. Their median is 1.
    counts : array, shape (genes, samples), or None
        For counts, what follows from the expected size of each. Each gene's mean is 1.
    """

    samples: np.ndarray
    counts: np.ndarray | None = None

    @classmethod
    def estimate(
        cls, data: TimeCourse, columns: np.ndarray, subjects: np.ndarray | None = None
    ) -> Self:
        """Estimate both kinds from the residuals of the genes of `data` about `columns`."""
        plain = regress(data.values, columns, subjects=subjects)
        counts = _count_weights(data, plain)
        rows = representative_rows(data.values)
        own = None if counts is None else counts[rows]
        return cls(_sample_weights(data.values[rows], own, columns, subjects), counts)

    def of_genes(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the weights of some genes, as `regress` takes them."""
        return self.samples if self.counts is None else self.samples * self.counts[rows]


def representative_rows(values: np.ndarray, limit: int = rules.WEIGHED_GENES) -> np.ndarray:
    """Pick at most `limit` genes, evenly through their variances, whatever their order."""
    step = -(-len(values) // limit)
    return np.lexsort([values[:, 0], np.nanvar(values, axis=1)])[step // 2 :: step]


def _count_weights(data: TimeCourse, plain: Regression) -> np.ndarray | None:
    """The inverse variance of log(x / s + c), for a count x with mean sμ and size factor s.

    By the delta method that variance is (a μ / s + b μ²) / (μ + c)²: counting, and then biology.
    a and b are fitted to the trend of the genes' residual variances, as in voom (Law et al. 2014).
    """
    known = plain.df > 0
    if data.counts is None or data.size_factors is None or known.sum() < rules.TREND_GENES:
        return None
    # Below c the formula falls to zero, but a count that is absent is no more precise for that.
    means = np.fmax(np.exp2(data.values - plain.residuals) - data.offset, data.offset)
    biology = (means / (means + data.offset)) ** 2
    counting = biology / (means * data.size_factors)
    parts = np.c_[counting.mean(axis=1), biology.mean(axis=1), plain.variances][known]
    bins = np.array_split(parts[np.argsort(parts[:, 0], kind="stable")], _BINS)
    *terms, trend = np.array([np.median(part, axis=0) for part in bins]).T
    relative = np.transpose(terms) / trend.clip(1e-12)[:, None]
    a, b = np.linalg.lstsq(relative, np.ones(_BINS))[0].clip(1e-6)
    weights = 1 / (a * counting + b * biology)
    return weights / weights.mean(axis=1, keepdims=True)


def _sample_weights(
    values: np.ndarray, counts: np.ndarray | None, columns: np.ndarray, subjects: np.ndarray | None
) -> np.ndarray:
    """One over each sample's variance, from its residuals in all genes (Ritchie et al. 2006).

    Genes rise and fall together, so thousands of them tell no more about a sample than a few
    independent ones. The variances are shrunk by that effective number. Otherwise samples that lie
    near the curve by chance would gain weight, and make false findings.
    """
    weights = np.ones(len(columns))
    design = columns if subjects is None else np.c_[columns, indicators(subjects)]
    for _ in range(_ROUNDS):
        each = weights if counts is None else weights * counts
        fit = regress(values, columns, weights=each, subjects=subjects)
        if not (known := (fit.df > 0) & (fit.squares > 0)).any():
            break
        variances = moderate(fit.variances, fit.df)[0]
        scores = (fit.residuals * np.sqrt(each))[known] / np.sqrt(variances[known, None])
        seen = np.isfinite(scores).sum(axis=0)
        scores[np.isnan(scores)] = 0
        basis = span(design * np.sqrt(np.atleast_2d(each).mean(axis=0))[:, None])
        expected = np.eye(len(basis)) - basis @ basis.T
        # A sample that the model fits exactly shows nothing of its own noise.
        free = (expected.diagonal() > 1e-6) & (seen > 0)
        products = (scores.T @ scores)[np.ix_(free, free)]
        expected, seen = expected[np.ix_(free, free)], seen[free]
        ratios = products.diagonal() / seen / expected.diagonal()
        df = np.minimum(_independent_genes(products, expected), seen) * expected.diagonal()
        found = shrink_logs(ratios.clip(1e-6) / weights[free], df)[0]
        weights[free] = np.median(found) / found
    return weights


def _independent_genes(products: np.ndarray, expected: np.ndarray) -> float:
    """The number of independent genes over which samples would correlate as much as they do."""
    found, implied = (
        m / np.sqrt(np.outer(m.diagonal(), m.diagonal()).clip(1e-300)) for m in (products, expected)
    )
    room = ((1 - implied**2) ** 2).sum()
    return float(max(room / max(((found - implied) ** 2).sum(), 1e-300), 1.0))
