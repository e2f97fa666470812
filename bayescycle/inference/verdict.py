"""A plain verdict on whether posterior draws can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self


class ConvergenceWarning(UserWarning):
    """The sampler's draws may not represent the posterior."""


@dataclass(frozen=True)
class Verdict:
    """The worst diagnostics of a run. Printing it gives them in plain words.

    Attributes
    ----------
    r_hat : float
        The largest rank-normalised split R-hat.
    ess : float
        The smallest effective sample size, in the bulk or in the tails.
    divergences : int
    problems : tuple of str
        What is wrong, and what to do about it. Empty if the run converged.
    """

    r_hat: float
    ess: float
    divergences: int
    problems: tuple[str, ...]

    @classmethod
    def of_all(cls, named: Mapping[str, Self]) -> Self:
        """Return the verdict on a posterior whose independent parts were judged one at a time."""
        parts = list(named.values())
        if len(parts) == 1:
            return parts[0]
        return cls(
            max(part.r_hat for part in parts),
            min(part.ess for part in parts),
            sum(part.divergences for part in parts),
            tuple(f"In {name}: {text}" for name, part in named.items() for text in part.problems),
        )

    @property
    def converged(self) -> bool:
        """Whether R-hat, the effective sample size and the divergences all pass."""
        return not self.problems

    def __str__(self) -> str:
        if self.problems:
            return "Do not trust this posterior yet. " + " ".join(self.problems)
        return (
            f"The sampler converged: R-hat is at most {self.r_hat:.3f}, every parameter has at "
            f"least {self.ess:,.0f} effective draws, and there were no divergences."
        )
