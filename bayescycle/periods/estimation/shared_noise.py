"""The noise that genes share, as a map across the genes of each sample.

It has two sources. A *common factor*, such as a fault of the array, has a free loading l on each
gene. The culture's wave also *wobbles* about the model's curve, which moves each gene by its own
two wave coefficients V. The wobble is the noise that no number of genes averages out of the period.

In units of each gene's own noise the covariance is close to I + l lᵀ + wobble² V Vᵀ. Its root is
(I + l lᵀ)^½ (I + W Wᵀ), with W set to make the two equal when the phases are spread evenly.
Arrays are (..., genes, samples), with zeros in the gaps.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np


def loadings(point: Mapping[str, Any]) -> Any:
    """Return l: the factor's size times each gene's standardised loading.

    Were the prior on l itself, many genes would pin the factor's size to that prior's scale.
    """
    if "loading" not in point:
        return 0 * point["cosine"]
    return point["factor"][..., None] * point["loading"]


def own_precision(xp: Any, point: Mapping[str, Any]) -> Any:
    """Return, as a column, one over the scale of the noise that each gene has to itself."""
    inflation = xp.sqrt(1 + loadings(point) ** 2) if "loading" in point else 1.0
    return (inflation / point["noise"])[..., None]


def _over_genes(array: Any) -> Any:
    return array.sum(-2, keepdims=True)


def _share(xp: Any, seen: Any, loading: Any) -> tuple[Any, Any]:
    """The κ for which (I + l lᵀ)^−½ = I − κ l lᵀ, and (1 + lᵀl)^½."""
    root = xp.sqrt(1 + _over_genes(seen * loading**2))
    return 1 / (root * (1 + root)), root


def _remove_factor(xp: Any, seen: Any, values: Any, loading: Any) -> Any:
    return values - seen * loading * (_share(xp, seen, loading)[0] * _over_genes(loading * values))


def _add_factor(seen: Any, values: np.ndarray, loading: np.ndarray) -> np.ndarray:
    root = _share(np, seen, loading)[1]
    return values + seen * loading * (_over_genes(loading * values) / (1 + root))


def _loading_derivative(seen: Any, values: Any, by_result: Any, loading: Any) -> np.ndarray:
    """The derivative in l of a function of `_remove_factor`, given its derivative in the result."""
    share, root = _share(np, seen, loading)
    common, by_common = _over_genes(loading * values), _over_genes(loading * by_result)
    by_square = common * by_common * share**2 * (1 + 2 * root) / root
    return (seen * loading * by_square - share * (by_result * common + values * by_common)).sum(-1)


@dataclass(frozen=True, eq=False)
class SharedNoise:
    """The loadings l and the two columns of W, each (..., genes, 1); W, or both, may be absent."""

    loading: Any = None
    waves: tuple[Any, ...] = ()

    @classmethod
    def of(cls, xp: Any, point: Mapping[str, Any]) -> Self:
        if "loading" not in point and "wobble" not in point:
            return cls()
        loading = loadings(point)[..., None]
        if "wobble" not in point:
            return cls(loading)
        _, parts, size, _ = _wave_terms(xp, point)
        return cls(loading, (size * parts[0], size * parts[1]))

    def take(self, genes: np.ndarray) -> "SharedNoise":
        if self.loading is None:
            return self
        return SharedNoise(self.loading[genes], tuple(wave[genes] for wave in self.waves))

    def _solve(self, seen: Any, first: Any, second: Any) -> tuple[Any, Any, Any]:
        """Solve I + WᵀW for each sample; also return its determinant."""
        a, b = self.waves
        aa, bb = 1 + _over_genes(seen * a**2), 1 + _over_genes(seen * b**2)
        ab = _over_genes(seen * a * b)
        size = aa * bb - ab**2
        return (bb * first - ab * second) / size, (aa * second - ab * first) / size, size

    def _remove_waves(self, seen: Any, values: Any) -> Any:
        if not self.waves:
            return values
        a, b = self.waves
        first, second, _ = self._solve(seen, _over_genes(a * values), _over_genes(b * values))
        return values - seen * (a * first + b * second)

    def whiten(self, xp: Any, seen: Any, values: Any) -> Any:
        """Turn each sample's values into independent shocks."""
        if self.loading is None:
            return values
        return self._remove_waves(seen, _remove_factor(xp, seen, values, self.loading))

    def log_determinant(self, xp: Any, seen: Any) -> Any:
        """Return that of `whiten`, over all the samples."""
        if self.loading is None:
            return 0.0
        size = self._solve(seen, 0, 0)[2] if self.waves else 1.0
        return -xp.log(size * _share(xp, seen, self.loading)[1]).sum((-2, -1))

    def colour(self, seen: Any, shocks: np.ndarray) -> np.ndarray:
        """Undo `whiten`."""
        if self.loading is None:
            return shocks
        waved = shocks + seen * sum(wave * _over_genes(wave * shocks) for wave in self.waves)
        return _add_factor(seen, waved, self.loading)

    def additive(self, genes: int) -> np.ndarray:
        """Return the L, (genes, up to 3), for which a complete sample's covariance is I + L Lᵀ."""
        if not self.waves:
            return np.zeros((genes, 0)) if self.loading is None else self.loading
        waves = np.hstack(self.waves)
        waves = waves @ np.linalg.cholesky(2 * np.eye(2) + waves.T @ waves)
        return np.c_[self.loading, _add_factor(1, waves, self.loading)]

    def leaks(self, seen: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return pairs (B, α) such that a unit in gene g moves gene h's shock by δ − Σ B_h α_g."""
        if self.loading is None:
            return []
        common = _share(np, seen, self.loading)[0] * self.loading
        if not self.waves:
            return [(self.loading, common)]
        left = [wave - common * _over_genes(seen * wave * self.loading) for wave in self.waves]
        return [(self.loading, common), *zip(self.waves, self._solve(seen, *left), strict=False)]

    def gradient(
        self, seen: np.ndarray, values: np.ndarray, by_shocks: np.ndarray, point: Mapping[str, Any]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Differentiate a function of `whiten(values)`, plus the log determinant.

        Given its derivative in the shocks, return those in the values and in the point. The entry
        "loading" is for l, and "log_precision" for the part that acts through `own_precision`.
        """
        if self.loading is None:
            return by_shocks, {}
        by_partial = self._remove_waves(seen, by_shocks)
        by_loading = _loading_derivative(seen, values, by_partial, self.loading)
        by_loading -= (seen * self.loading / _share(np, seen, self.loading)[1] ** 2).sum(-1)
        derivatives = {"loading": by_loading}
        if self.waves:
            shocks, waves = self.whiten(np, seen, values), np.hstack(self.waves)
            by_waves = -by_partial @ (shocks.T @ waves) - shocks @ (by_partial.T @ waves)
            by_waves -= 2 * (seen * np.array(self._solve(seen, *self.waves)[:2])).sum(-1).T
            derivatives = _wave_derivatives(point, by_waves)
            derivatives["loading"] += by_loading
        return _remove_factor(np, seen, by_partial, self.loading), derivatives


def _wave_terms(xp: Any, point: Mapping[str, Any]) -> tuple[list[Any], list[Any], Any, Any]:
    """V; V less the common factor; what scales that to W; the noise's growth along the waves."""
    loading, wobble = loadings(point)[..., None], point["wobble"][..., None, None]
    scaled = [point[name][..., None] * own_precision(xp, point) for name in ("cosine", "sine")]
    parts = [_remove_factor(xp, 1, part, loading) for part in scaled]
    growth = xp.sqrt(1 + wobble**2 * _over_genes(parts[0] ** 2 + parts[1] ** 2) / 2)
    return scaled, parts, wobble / xp.sqrt(1 + growth), growth


def _wave_derivatives(point: Mapping[str, Any], by_waves: np.ndarray) -> dict[str, np.ndarray]:
    """Carry a derivative in W, (genes, 2), back to the point."""
    loading, wobble = loadings(point)[:, None], point["wobble"]
    scaled, parts, size, growth = _wave_terms(np, point)
    before, after = np.hstack(scaled), np.hstack(parts)
    by_log_size = (by_waves * after).sum() * size.item()
    by_square = -by_log_size / (4 * growth * (1 + growth)).item()  # the square of the growth
    by_after = size * by_waves + by_square * wobble**2 * after
    by_before = _remove_factor(np, 1, by_after, loading)
    by_cosine, by_sine = (by_before * own_precision(np, point)).T
    return {
        "wobble": by_log_size / wobble + by_square * wobble * (after**2).sum(),
        "loading": _loading_derivative(1, before, by_after, loading),
        "cosine": by_cosine,
        "sine": by_sine,
        "log_precision": (by_before * before).sum(-1),
    }
