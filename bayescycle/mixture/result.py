"""What a fit and a posterior share: their tables of genes and curves, and their figures."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pandas as pd

from bayescycle.curves.polynomial import PerTime
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.priors import Prior
from bayescycle.mixture import plotting, tables
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.hypotheses.null_hypotheses import Pairs
from bayescycle.mixture.procedure import Procedure
from bayescycle.plots import clusters as figures
from bayescycle.plots import heat_map, series
from bayescycle.plots.style import SomeAxes, value_unit
from bayescycle.plots.time_axis import TimeAxis
from bayescycle.storage.record import Record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE_POINTS = 48


class Specification(Protocol):
    """What a result reads of the `EnvironmentMixture` that made it."""

    @property
    def scale(self) -> str: ...
    @property
    def level(self) -> str: ...
    @property
    def relative_to(self) -> str: ...
    @property
    def criterion(self) -> str: ...
    @property
    def priors(self) -> Mapping[str, Prior]: ...
    @property
    def procedure(self) -> Procedure: ...


class PointFit(Protocol):
    """What the shared methods, and a posterior, read of a `MixtureFit`."""

    @property
    def model(self) -> Specification: ...
    @property
    def data(self) -> TimeCourse: ...
    @property
    def estimate(self) -> PointEstimate: ...
    @property
    def profiles(self) -> pd.DataFrame: ...
    @property
    def clusters(self) -> pd.DataFrame: ...
    @property
    def notes(self) -> tuple[str, ...]: ...
    @property
    def families(self) -> str: ...
    @property
    def is_cut(self) -> bool: ...
    def to_record(self) -> Record: ...


class MixtureResult(ABC):
    """The base of `MixtureFit` and `MixturePosterior`.

    Each figure takes and returns Matplotlib axes; `axes` holds one for each panel.
    """

    @property
    @abstractmethod
    def _point(self) -> PointFit:
        """The point fit: this result, or the one that it was sampled from."""

    @property
    @abstractmethod
    def _memberships(self) -> np.ndarray:
        """The probabilities as (clusters, genes), in the order of the estimate's observations."""

    @cached_property
    @abstractmethod
    def clusters(self) -> pd.DataFrame:
        """A row for each cluster."""

    @abstractmethod
    def curves_at(self, times: np.ndarray | int | None = None, level: float = 0.95) -> pd.DataFrame:
        """Return each cluster's curve in each environment, with its band."""

    @abstractmethod
    def differences(
        self, pairs: Pairs = "all", times: np.ndarray | int | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return each cluster's curve in one environment less that in another, with its band."""

    @cached_property
    def genes(self) -> pd.DataFrame:
        """Every input gene, in input order.

        The columns are `gene`, `status`, `cluster`, `probability` (of that cluster), `misfit` (its
        distance from the cluster, over the median gene's) and `outlier` (it fits no cluster). A
        posterior averages the probabilities over its draws.
        """
        e_step = self._point.estimate.e_step
        typical = tables.typical_distance(e_step)
        return tables.gene_table(self._point.data, e_step, self._memberships, typical)

    @cached_property
    def probabilities(self) -> pd.DataFrame:
        """Each gene's probability of each cluster."""
        point, columns = self._point, tables.cluster_index(len(self._memberships))
        rows = point.estimate.observations.rows
        return tables.by_gene(point.data, rows, self._memberships.T, columns)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The curves at the sampled times, with 95% bands: see `curves_at`."""
        return self.curves_at()

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two results only if their likelihoods are of the same numbers."""
        point = self._point
        analysed = point.data.take(point.estimate.observations.rows).fingerprint()
        layout = point.estimate.structure.layout
        removed = [layout.relative_to or "nothing", *sorted(layout.adjusted_for)]
        return f"mixture {analysed} less={'+'.join(removed)} scale={point.model.scale}"

    def plot_clusters(
        self,
        clusters: Sequence[int] | None = None,
        environment: str | None = None,
        truth: pd.DataFrame | None = None,
        axes: SomeAxes = None,
    ) -> np.ndarray:
        """Draw each cluster's genes, curves and 95% bands (Wang et al.'s Figs. 3 and 4).

        Parameters
        ----------
        clusters : sequence of int, optional
            By default, all. Of a large one, up to 60 genes are drawn, from surest to least sure.
        environment : str, optional
            By default all, side by side.
        truth : DataFrame, optional
            Known curves to add: `cluster` (numbered as here), `environment`, `time` and `value`.
        axes : Axes or iterable of Axes, optional
            One for each cluster. By default, those of a new figure.
        """
        data, values = self._point.data, self._point.profiles.to_numpy()
        if environment is not None:
            values = values[:, data.environments == environment]
            data = data.environment(environment)
        rows = self._members()
        members = {j: values[rows.get(j, [])] for j in self._numbers(clusters)}
        curves = self.plotted_curves
        return figures.plot_members(data, members, curves, self.quantity, truth, axes)

    def plot_environments(
        self, clusters: Sequence[int] | None = None, axes: SomeAxes = None
    ) -> np.ndarray:
        """Draw a panel for each cluster, with its curves in all environments overlaid."""
        curves, time = self._titled(self.plotted_curves, clusters), self._time
        return figures.plot_overlaid(curves, "title", "environment", time, self.quantity, axes=axes)

    def plot_curves(
        self, clusters: Sequence[int] | None = None, axes: SomeAxes = None
    ) -> np.ndarray:
        """Draw a panel for each environment, with the curves of all clusters overlaid."""
        curves, time = self._titled(self.plotted_curves, clusters), self._time
        return figures.plot_overlaid(curves, "environment", "title", time, self.quantity, axes=axes)

    def plot_differences(
        self,
        pairs: Sequence[tuple[str, str]] | None = None,
        clusters: Sequence[int] | None = None,
        axes: SomeAxes = None,
    ) -> np.ndarray:
        """Draw a panel for each cluster, with its differences between environments and their bands.

        Each of `pairs` gives its second environment less its first. By default, each environment
        is set against the first.
        """
        data = self._point.data
        first, *others = data.environment_names
        pairs = pairs or [(first, name) for name in others]
        table = self.differences(pairs, self.plotting_times) if pairs else pd.DataFrame()
        if table.empty:
            raise InputError("Differences need two environments that cover the same times.")
        return plotting.plot_differences(data, self._titled(table, clusters), self._unit, axes)

    def plot_heat_map(self, ax: "Axes | None" = None) -> "Axes":
        """Draw all genes by cluster, each cluster's from surest to least sure."""
        rows, point = self._members(), self._point
        values = point.profiles.to_numpy()[np.concatenate(list(rows.values()))]
        quantity = self.quantity
        if point.model.level == "keep":
            values, quantity = values - np.nanmean(values), f"From the overall mean ({self._unit})"
        sizes = {str(j): len(own) for j, own in rows.items()}
        return heat_map.plot_heat_map(point.data, values, quantity, "Cluster", groups=sizes, ax=ax)

    def plot_profiles(
        self, genes: Iterable[str] | int = 10, axes: SomeAxes = None, *, seed: int = 0
    ) -> np.ndarray:
        """Draw named genes, or so many at random, in each environment (Wang et al.'s Fig. 1)."""
        data = self._point.data
        if isinstance(genes, int):
            names = np.unique(data.genes[data.status == "ok"])
            genes = np.random.default_rng(seed).permutation(names)[:genes]
        part = data.select(genes)
        _, first = np.unique(part.genes, return_index=True)
        part = part.take(np.sort(first))
        return series.plot_profiles(part, axes)

    def plot_genes(self, genes: Iterable[str], axes: SomeAxes = None) -> np.ndarray:
        """Draw a panel for each named gene: its values, and the curves of its cluster."""
        return self.plot_rows(self._point.data.rows_of(genes), axes)

    def plot_rows(self, rows: np.ndarray, axes: SomeAxes = None) -> np.ndarray:
        """As `plot_genes`, by positions in the data, which tell apart genes that share a name."""
        point, genes = self._point, self.genes.iloc[rows]
        part = replace(point.data.take(rows), values=point.profiles.to_numpy()[rows])
        places = ("cluster " + genes["cluster"].astype("string")).fillna(genes["status"])
        keyed = genes[["cluster"]].assign(gene=range(len(rows)))
        curves = keyed.merge(self.plotted_curves, on="cluster")
        return series.plot_genes(part, range(len(rows)), curves, axes, self.quantity, list(places))

    def plot_proportions(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the clusters' proportions, with whiskers of one standard error."""
        return figures.plot_proportions(self.clusters, ax)

    def plot_certainty(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how sure the memberships are in each cluster."""
        return figures.plot_certainty(self.genes.dropna(subset="cluster"), ax)

    @property
    def quantity(self) -> str:
        """What the curves measure, with its unit."""
        layout = self._point.estimate.structure.layout
        names = {
            None: "Expression",
            "mean": "Response",
            "start": "Change from the start",
            "reference": f"Difference from {layout.arms.names[0]}",
        }
        return f"{names[layout.relative_to]} ({self._unit})"

    @property
    def plotting_times(self) -> int | None:
        """The `times` of `curves_at` to draw. A mean for each time says nothing between them."""
        return None if isinstance(self._point.estimate.structure.mean, PerTime) else _CURVE_POINTS

    @cached_property
    def plotted_curves(self) -> pd.DataFrame:
        """The curves at `plotting_times`, which every figure of them shares."""
        return self.curves_at(self.plotting_times)

    @property
    def _unit(self) -> str:
        point = self._point
        return "scaled" if point.model.scale == "shape" else value_unit(point.data)

    @property
    def _counted_noise(self) -> SampleNoise | None:
        return self._point.model.procedure.counted_noise(self._point.estimate)

    @property
    def _time(self) -> TimeAxis:
        return TimeAxis.of(self._point.data)

    def _members(self) -> dict[int, np.ndarray]:
        """Each cluster's rows of the data, surest first."""
        genes = self.genes.dropna(subset="cluster")
        genes = genes.sort_values(["probability", "misfit"], ascending=[False, True])
        return {int(j): rows.index.to_numpy() for j, rows in genes.groupby("cluster")}

    def _numbers(self, clusters: Sequence[int] | None) -> list[int]:
        known = list(self.clusters["cluster"])
        wanted = known if clusters is None else list(np.atleast_1d(clusters))
        if not set(wanted) <= set(known):
            raise InputError(f"Got clusters={clusters!r}; give numbers from 1 to {len(known)}.")
        return wanted

    def _titled(self, table: pd.DataFrame, clusters: Sequence[int] | None) -> pd.DataFrame:
        table = table[table["cluster"].isin(self._numbers(clusters))]
        return table.assign(title="Cluster " + table["cluster"].astype(str))
