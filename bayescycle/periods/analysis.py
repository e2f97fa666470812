"""The whole search for cycling genes in one call, as the `cycle` command runs it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count, quote
from bayescycle.errors import InputError
from bayescycle.inference.circular import wrap_phase
from bayescycle.periods import plotting, tables
from bayescycle.periods.estimation.least_squares import fit_each
from bayescycle.periods.estimation.problem import determined
from bayescycle.periods.estimation.trajectory import PARAMETERS, as_curves, trajectories
from bayescycle.periods.fit import PeriodsFit
from bayescycle.periods.model import RandomPeriods
from bayescycle.periods.screening.markers import find_markers
from bayescycle.periods.screening.screen import Screen
from bayescycle.plots import heat_map, phases, series
from bayescycle.plots.display import notebook_html
from bayescycle.plots.style import SomeAxes, value_unit
from bayescycle.plots.time_axis import TimeAxis

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class CycleAnalysis:
    """The result of `find_cycling`. Its tables are those that the command writes.

    Attributes
    ----------
    fit : PeriodsFit
        The fit of the markers, whether they were named or found.
    screen : Screen
        The data and the options of the screen.
    test_method, resamples
        For `tests`.
    """

    fit: PeriodsFit
    screen: Screen
    test_method: Literal["one-step", "whitened", "blocks"] | None = None
    resamples: int = 2000

    @property
    def cycles(self) -> dict[str, bool]:
        """Whether a cycle was found in each environment. The published method assumes one."""
        cultures = self.screen.cultures.items()
        assumed = self.fit.model.procedure.assumes_cycle
        return {name: culture.cycles or assumed for name, culture in cultures}

    @cached_property
    def culture(self) -> pd.DataFrame:
        """Each environment's period, σ and half-life; empty where no cycle was found."""
        table = self.fit.culture_at(self.screen.level)
        table.loc[~table["environment"].map(self.cycles), "estimate":] = np.nan
        return table

    @property
    def genes(self) -> pd.DataFrame:
        """Every gene's call, rank, amplitude and timing, in each environment."""
        return self.screen.genes

    @property
    def gene_fits(self) -> pd.DataFrame:
        """Each marker and cycling gene, fitted with a period and σ of its own."""
        return self.screen.gene_fits

    @property
    def changes(self) -> pd.DataFrame:
        """How each gene differs between each pair of environments."""
        return self.screen.changes

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The tests of `PeriodsFit.all_tests`, without results where no cycle was found."""
        table = self.fit.all_tests(
            method=self.test_method, resamples=self.resamples, seed=self.screen.seed
        )
        still = [name for name, cycles in self.cycles.items() if not cycles]
        void = table[["environment", "other_environment"]].isin(still).any(axis=1)
        table.loc[void, ["effect", "statistic", "p_value"]] = np.nan
        table.loc[void, "method"] = "no cycle was found"
        return table

    @property
    def findings(self) -> list[str]:
        """What was found, in plain sentences."""
        several = len(self.cycles) > 1
        sentences = [f"{name}: " * several + self._finding(name) for name in self.cycles]
        for pair, rows in self.changes.groupby(["environment", "other_environment"], sort=False):
            counts = rows["change"].value_counts()
            words = {"kept": "kept their cycle", "lost": "lost it", "gained": "gained one"}
            words |= {"shifted": "shifted", "amplitude": "changed in amplitude"}
            listed = ", ".join(f"{counts.get(key, 0):,} {word}" for key, word in words.items())
            sentences.append("From {} to {}, of the genes: ".format(*pair) + f"{listed}.")
        return sentences

    def _finding(self, name: str) -> str:
        if not self.cycles[name]:
            hint = (
                " Markers or a narrow range of periods make the test more sensitive, and one of "
                "them is needed if the samples span only about one cycle."
                if self.fit.searched and self.fit.model.period_range is None
                else ""
            )
            return f"No cycle was found, so no gene is called.{hint}"
        unit = f" {self.screen.data.time_unit}" if self.screen.data.time_unit else ""
        culture = self.culture[self.culture["environment"] == name].set_index("parameter")
        period, sigma, half_life = (culture.loc[key] for key in ("period", "sigma", "half_life"))
        genes = self.genes[(self.genes["environment"] == name) & (self.genes["status"] == "ok")]
        if not self.fit.model.attenuation:
            fading = "Sigma was fixed at 0."
        elif sigma.lower > 0:
            fading = (
                f"Cells differ in period by sigma = {sigma.estimate:.2g}, which halves the "
                f"amplitude by time {half_life.estimate:.3g}{unit}."
            )
        else:
            fading = f"No loss of synchrony is evident: sigma is at most {sigma.upper:.2g}."
        interval = (
            f"{self.screen.level:.0%} interval {period.lower:.4g} to {period.upper:.4g}"
            if period.lower < period.upper
            else "fixed"
        )
        size = (
            f" with an amplitude over {genes['smallest_amplitude'].min():.2g}"
            if "smallest_amplitude" in genes
            else ""
        )
        return (
            f"The period is {period.estimate:.4g}{unit} ({interval}). {fading} Of "
            f"{count(len(genes), 'gene')}, "
            f"{genes['cycling'].sum():,} cycle{size}, at a false discovery rate of "
            f"{self.screen.false_discovery_rate:.3g}."
        )

    def plot_genes(self, genes: Iterable[str] | None = None, axes: SomeAxes = None) -> np.ndarray:
        """Draw any genes' values and curves, a panel each; by default, the 10 of best rank.

        `axes` holds one for each gene. By default they are those of a new figure.
        """
        rows = (
            self.best_first[:10] if genes is None else tables.chosen_rows(self.screen.data, genes)
        )
        return self.plot_rows(rows, axes)

    def plot_rows(
        self, rows: np.ndarray, axes: SomeAxes = None, *, in_cycles: bool = False
    ) -> np.ndarray:
        """As `plot_genes`, by positions in the data, which tell apart genes that share a name.

        `in_cycles` counts time in each culture's own periods, provided that all of them cycle.
        """
        data = self.screen.data
        names, frames = tables.gene_labels(data.take(rows)), []
        for name in data.environment_names:
            times = plotting.plotting_times(data, name)
            curves = self._in(name).iloc[rows][list(PARAMETERS)].to_numpy(float)
            known = np.isfinite(curves).all(axis=1)
            means = np.full((len(rows), len(times)), np.nan)
            if known.any():
                means[known] = trajectories(times, curves[known])
            frames.append(tables.curve_table(names, name, times, means, means, means))
        table = pd.concat(frames, ignore_index=True).drop(columns=["lower", "upper"])
        part, periods = (
            data.take(rows),
            {k: v[0] for k, v in plotting.culture_estimates(self.culture).items()},
        )
        if in_cycles and all(self.cycles.values()):
            table["time"] /= table["environment"].map(periods)
            times = part.times / [periods[name] for name in part.environments]
            part = replace(part, times=times, time_unit="cycles")
        return series.plot_genes(part, list(names), table, axes)

    def plot_culture(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the wave of each culture that cycles, overlaid, within its fading envelope."""
        return plotting.plot_cultures(self.screen.data, self.culture, ax)

    def plot_heat_map(self, environment: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the cycling genes of an environment, centred and scaled, in the order of peaks."""
        name = plotting.chosen_environment(self.screen.data, environment)
        genes = self._called(name)
        genes = genes.iloc[np.argsort(wrap_phase(-genes["phase"].to_numpy()), kind="stable")]
        part = self.screen.data.take(genes.index.to_numpy()).environment(name)
        values = part.values - np.nanmean(part.values, axis=1, keepdims=True)
        return heat_map.plot_heat_map(
            part,
            values / np.nanstd(values, axis=1, keepdims=True),
            "Expression (SDs from the gene's mean)",
            f"{count(len(genes), 'cycling gene')}, by peak time",
            names=list(part.genes),
            title=plotting.title_of(self.screen.data, name),
            ax=ax,
        )

    def plot_wheel(self, environment: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the cycling genes' peaks around the cycle, and their amplitudes.

        The best markers are named. `ax` must be polar.
        """
        name = plotting.chosen_environment(self.screen.data, environment)
        genes, period = self._called(name), plotting.culture_estimates(self.culture)[name][0]
        named = np.flatnonzero(genes["gene"].isin(self.fit.data.genes))
        return plotting.plot_wheel(self.screen.data, name, genes, named, period, ax)

    def plot_phase_against_phase(
        self, environments: Sequence[str] | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the peaks of the genes that cycle in two environments; by default, the first two."""
        data = self.screen.data
        pair = {
            plotting.chosen_environment(data, name)
            for name in environments or data.environment_names[:2]
        }
        if len(pair) != 2:
            raise InputError(f"Phase against phase needs two environments; got {len(pair)}.")
        first, second = sorted(pair, key=data.environment_names.index)
        changes, a, b = self.changes, self._in(first), self._in(second)
        changes = changes[
            (changes["environment"] == first) & (changes["other_environment"] == second)
        ]
        table = a.assign(other_phase=b["phase"], change=changes["change"].to_numpy())
        table = table[a["cycling"] & b["cycling"]].sort_values("rank")
        return phases.plot_phase_against_phase(table, (first, second), changes["offset"].max(), ax)

    def plot_refit(
        self, gene: str, environment: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw a gene's own fit with and without the first two times (Liu et al.'s Fig. 4)."""
        name = plotting.chosen_environment(self.screen.data, environment)
        part = self.screen.data.select(gene).environment(name)
        values, times = part.values[:1], plotting.plotting_times(part, name)
        later = part.times > np.unique(part.times)[1]
        if not determined(values[:, later], part.times[later], 6).all():
            raise InputError(f"{quote(gene)} has too few values for a fit of its own.")
        bounds = self.screen.cultures[name].bounds
        lines = {}
        for text, kept in {"all times": slice(None), "without the first two": later}.items():
            curves = as_curves(fit_each(part.times[kept], values[:, kept], bounds))
            lines[text] = times, trajectories(times, curves)[0]
        quantity, points = f"Expression ({value_unit(part)})", (part.times, values[0])
        return series.plot_lines(lines, TimeAxis.of(part), quantity, ax, points, gene)

    @property
    def best_first(self) -> np.ndarray:
        """The genes' positions in the data, by their best rank in the cultures that cycle."""
        names = [name for name, cycles in self.cycles.items() if cycles] or list(self.cycles)
        ranks = np.array(
            [self._in(name)["rank"].to_numpy(float, na_value=np.inf) for name in names]
        )
        return np.lexsort([ranks[0], ranks.min(axis=0)])

    def _in(self, environment: str) -> pd.DataFrame:
        """The table of genes in one environment, indexed by their positions in the data."""
        return self.genes[self.genes["environment"] == environment].reset_index(drop=True)

    def _called(self, environment: str) -> pd.DataFrame:
        genes = self._in(environment).query("cycling").sort_values("rank")
        if genes.empty:
            raise InputError(f"No gene cycles in {quote(environment)}, so there is none to draw.")
        return genes

    def _repr_html_(self) -> str:
        return notebook_html("Cycling genes", [*self.findings, *self.fit.notes], self.culture)

    def __repr__(self) -> str:
        return "\n".join(self.findings)


def find_cycling(
    data: TimeCourse,
    markers: Iterable[str] | None = None,
    *,
    model: RandomPeriods | None = None,
    test_method: Literal["one-step", "whitened", "blocks"] | None = None,
    resamples: int = 2000,
    seed: int = 0,
    **options: Any,
) -> CycleAnalysis:
    """Estimate each environment's culture, and screen every gene against it.

    Parameters
    ----------
    data : TimeCourse
    markers : iterable of str, optional
        Genes known to cycle. Without them the table is searched for a cycle.
    model : RandomPeriods, optional
        `RandomPeriods.paper()` runs the published procedure.
    test_method, resamples
        The `method` and `resamples` of `PeriodsFit.all_tests`.
    seed : int
    **options
        Those of `PeriodsFit.screen`, such as `fdr`.
    """
    model = model or RandomPeriods()
    if markers is not None:
        fit = model.fit(data.select(markers), seed=seed)
    elif len(data.genes) <= model.procedure.most_assumed_markers:
        fit = model.fit(data, seed=seed)
    else:
        found = find_markers(data, model.bounds)
        fit = model.fit(found.data, seed=seed)
        fit = replace(fit, notes=(*found.notes, *fit.notes), searched=found.evidence)
    return CycleAnalysis(
        fit, fit.prepare_screen(data, seed=seed, **options), test_method, resamples
    )
