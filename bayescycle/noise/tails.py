"""How the density falls with a gene's squared Mahalanobis distance from its mean."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from bayescycle.arrays import Array
from bayescycle.errors import InputError


@dataclass(frozen=True)
class Gaussian:
    """Normal noise: log f = −(d log 2π + log det Σ + δ) / 2, at distance δ in d dimensions."""

    def log_kernel(self, xp: Any, distance: Array, dimensions: Array) -> Array:
        """Return the part of the log density that depends on the distance."""
        return -0.5 * distance

    def log_constant(self, dimensions: Array) -> Array:
        """Return the part that depends on neither the distance nor Σ."""
        return -0.5 * np.log(2 * np.pi) * dimensions

    def weigh(self, probabilities: Array, distance: Array, dimensions: Array) -> Array:
        """Multiply by the expected precision of a gene at this distance."""
        return probabilities

    def precision_variation(self, dimensions: Array) -> Array:
        """Return the squared coefficient of variation of that precision."""
        return 0.0 * dimensions

    def draw_scales(self, rng: np.random.Generator, genes: int) -> np.ndarray:
        """Draw the factor by which each gene's normal noise is multiplied."""
        return np.ones(genes)

    def __str__(self) -> str:
        return "gaussian"


@dataclass(frozen=True)
class StudentT:
    """Multivariate Student-t noise: normal, with a variance that differs from gene to gene.

    The density falls as (1 + δ/ν)^(−(ν + d)/2), so a far gene has little pull on its cluster.

    Parameters
    ----------
    df : float
        The degrees of freedom ν. Fewer give heavier tails.
    """

    df: float = 6

    def __post_init__(self) -> None:
        if not (isinstance(self.df, Real) and 0 < self.df < np.inf):
            raise InputError(f"StudentT got df={self.df!r}; give a positive number, such as 6.")

    def log_kernel(self, xp: Any, distance: Array, dimensions: Array) -> Array:
        """Return the part of the log density that depends on the distance."""
        return xp.log(distance + self.df) * (-(self.df + dimensions) / 2)

    def log_constant(self, dimensions: Array) -> Array:
        """Return the part that depends on neither the distance nor Σ."""
        ratio = special.gammaln((self.df + dimensions) / 2) - special.gammaln(self.df / 2)
        return ratio + (self.df * np.log(self.df) - dimensions * np.log(np.pi)) / 2

    def weigh(self, probabilities: Array, distance: Array, dimensions: Array) -> Array:
        """Multiply by the expected precision of a gene at this distance."""
        return probabilities * (self.df + dimensions) / (self.df + distance)

    def precision_variation(self, dimensions: Array) -> Array:
        """Return the squared coefficient of variation of that precision."""
        return 2 / (self.df + dimensions)

    def draw_scales(self, rng: np.random.Generator, genes: int) -> np.ndarray:
        """Draw the factor by which each gene's normal noise is multiplied."""
        return np.sqrt(self.df / rng.chisquare(self.df, genes))

    def __str__(self) -> str:
        return f"student-t:{self.df:g}"


type Tails = Gaussian | StudentT


def parse_tails(text: str) -> Tails:
    """Return the noise that `text` names: "gaussian", "student-t" or "student-t:4"."""
    name, _, df = text.strip().lower().partition(":")
    if name == "gaussian" and not df:
        return Gaussian()
    if name == "student-t" and not df:
        return StudentT()
    if name == "student-t" and df.replace(".", "", 1).isdecimal():
        return StudentT(float(df))
    raise InputError(f"{text!r} is not a kind of noise. Give gaussian, student-t or student-t:DF.")
