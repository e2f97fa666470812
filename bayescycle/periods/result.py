"""What a fit and a posterior of the random-periods model have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from bayescycle.curves.quadrature import wave
from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count
from bayescycle.errors import InputError
from bayescycle.periods import plotting, tables
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.problem import Periods
from bayescycle.periods.procedure import Procedure
from bayescycle.periods.rules import MAX_SIGMA
from bayescycle.plots import series
from bayescycle.plots.display import notebook_html
from bayescycle.plots.style import SomeAxes
from bayescycle.plots.time_axis import TimeAxis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_GENES = 20


class Model(Protocol):
    """What a result reads from its `RandomPeriods`."""

    @property
    def periods(self) -> Periods: ...
    @property
    def period_range(self) -> tuple[float, float] | None: ...
    @property
    def rhythm(self) -> str: ...
    @property
    def harmonics(self) -> int: ...
    @property
    def same(self) -> tuple[str, ...]: ...
    @property
    def families(self) -> str: ...
    @property
    def attenuation(self) -> bool: ...
    @property
    def noise(self) -> str: ...
    @property
    def serial(self) -> bool: ...
    @property
    def shared_noise(self) -> bool: ...
    @property
    def procedure(self) -> Procedure: ...
    def bounds(self, times: np.ndarray) -> Bounds: ...
    def sample(self, data: TimeCourse) -> Any: ...


@dataclass(frozen=True, eq=False, repr=False)
class PeriodsResult(ABC):
    """The tables and figures of an estimated culture. Each figure takes and returns axes."""

    model: Model
    data: TimeCourse
    notes: tuple[str, ...]

    @abstractmethod
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return every parameter's `estimate`, `se`, `lower` and `upper`."""

    @abstractmethod
    def culture_at(self, level: float = 0.95) -> pd.DataFrame:
        """Return each environment's period, σ and half-life, with limits."""

    @abstractmethod
    def genes_at(self, level: float = 0.95) -> pd.DataFrame:
        """Return each gene's parameters in each environment, with limits."""

    @abstractmethod
    def curves_at(
        self,
        times: Iterable[float] | None = None,
        level: float = 0.95,
        *,
        genes: Iterable[str] | None = None,
    ) -> pd.DataFrame:
        """Return the genes' curves, with pointwise bands."""

    @property
    def culture(self) -> pd.DataFrame:
        """Each environment's period, σ and half-life, with 95% limits: see `culture_at`."""
        return self.culture_at()

    @property
    def genes(self) -> pd.DataFrame:
        """Each gene's parameters, with 95% limits: see `genes_at`."""
        return self.genes_at()

    @property
    def curves(self) -> pd.DataFrame:
        """Every gene's curve on a fine grid, with 95% bands: see `curves_at`."""
        return self.curves_at()

    @property
    def fingerprint(self) -> str:
        """Equal for two results only if their likelihoods are of the same numbers."""
        return self.data.fingerprint()

    @property
    def families(self) -> str:
        """The model's choices in a few words, for `compare`."""
        return self.model.families

    def plot_genes(self, genes: Iterable[str] | None = None, axes: SomeAxes = None) -> np.ndarray:
        """Draw genes' values, curves and 95% bands, a panel each (Liu et al.'s Figs. 1 and 3).

        Parameters
        ----------
        genes : str or iterable of str, optional
            By default, the first 20.
        axes : Axes or iterable of Axes, optional
            One for each gene. By default, those of a new figure.
        """
        rows = tables.chosen_rows(self.data, genes)[: _SHOWN_GENES if genes is None else None]
        curves = self.curves_at(genes=self.data.genes[rows])
        names = list(tables.gene_labels(self.data)[rows])
        return series.plot_genes(self.data.take(rows), names, curves, axes)

    def plot_culture(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the wave of each environment's culture, overlaid, within its fading envelope."""
        return plotting.plot_cultures(self.data, self.culture, ax)

    def plot_attenuation(
        self,
        sigmas: Sequence[float] = (0, 0.05, 0.075, 0.13),
        environment: str | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a wave of the culture's period for several values of σ (Liu et al.'s Fig. 2)."""
        if not all(0 <= sigma <= MAX_SIGMA for sigma in sigmas):
            raise InputError(f"Got sigmas={sigmas!r}; give values from 0 to {MAX_SIGMA}.")
        name = plotting.chosen_environment(self.data, environment)
        period, times = (
            plotting.culture_estimates(self.culture)[name][0],
            plotting.plotting_times(self.data, name),
        )
        lines = {f"σ = {s:g}": (times, (1j * wave(times, period, s)).real) for s in sigmas}
        time = TimeAxis(times, self.data.time_unit)
        return series.plot_lines(lines, time, "Relative to the amplitude at time 0", ax)

    def plot_wheel(self, environment: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the genes' peaks around the cycle, and their amplitudes. `ax` must be polar."""
        name, genes = plotting.chosen_environment(self.data, environment), self.genes
        genes = genes[genes["environment"] == name].sort_values("amplitude", ascending=False)
        shared = self.model.periods != "per_gene"
        period = plotting.culture_estimates(self.culture)[name][0] if shared else None
        return plotting.plot_wheel(self.data, name, genes, np.arange(len(genes)), period, ax)

    def _html(self, kind: str, *sentences: str) -> str:
        table = self.genes if self.model.periods == "per_gene" else self.culture
        title = f"Random-periods {kind} of {count(len(self.data.genes), 'gene')}"
        return notebook_html(title, [*sentences, *self.notes], table)
