"""The whole search for cycling genes in one call, as the `cycle` command runs it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse, checked_data
from bayescycle.data.wording import count, quote
from bayescycle.errors import InputError
from bayescycle.inference.circular import wrap_phase
from bayescycle.linear.quality import notes_on_weights, sample_quality
from bayescycle.periods import finding, plotting, tables
from bayescycle.periods.estimation.least_squares import fit_each
from bayescycle.periods.estimation.problem import determined
from bayescycle.periods.estimation.trajectory import PARAMETERS, as_curves, trajectories
from bayescycle.periods.fit import PeriodsFit
from bayescycle.periods.model import RandomPeriods, Rhythm
from bayescycle.periods.screening.markers import find_markers
from bayescycle.periods.screening.screen import Screen
from bayescycle.plots import heat_map, phases, series
from bayescycle.plots.display import notebook_html
from bayescycle.plots.style import SomeAxes, value_unit
from bayescycle.plots.time_axis import TimeAxis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With more pairs of environments, the findings describe only those with the reference.
_DESCRIBED_PAIRS = 6
_TEST_COLUMNS = ["test", "environment", "other_environment", "gene", "effect", "statistic", "df"]
_TEST_COLUMNS += ["p_value", "method", "lower", "upper"]


@dataclass(frozen=True, eq=False)
class CycleAnalysis:
    """The result of `find_cycling`. Its tables are those that the command writes.

    Attributes
    ----------
    fit : PeriodsFit
        The fit of the markers, whether they were named or found.
    screen : Screen
        The data and the options of the screen.
    given : TimeCourse
        The data with any failed samples, which the screen left out.
    asked : RandomPeriods
        The model as it was given, before the data settled its rhythm.
    test_method, resamples
        For `tests`.
    """

    fit: PeriodsFit
    screen: Screen
    given: TimeCourse
    asked: RandomPeriods
    test_method: Literal["one-step", "whitened", "blocks"] | None = None
    resamples: int = 2000

    @cached_property
    def cycles(self) -> dict[str, bool]:
        """Whether a cycle was found in each environment. The published method assumes one."""
        called = self.genes.groupby("environment", sort=False)["cycling"].any()
        assumed = self.fit.model.procedure.assumes_cycle
        return {
            name: assumed or bool(called[name] if culture.steady else culture.cycles)
            for name, culture in self.screen.cultures.items()
        }

    @property
    def rhythm(self) -> str:
        """The kind of rhythm that genes were tested for: "released" or "steady"."""
        return "steady" if next(iter(self.screen.cultures.values())).steady else "released"

    @cached_property
    def culture(self) -> pd.DataFrame:
        """Each environment's period, σ and half-life; empty where no cycle was found."""
        table = self.fit.culture_at(self.screen.level)
        table.loc[~table["environment"].map(self._estimated), "estimate":] = np.nan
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
        """The tests of `PeriodsFit.all_tests`, and `same_phase`: the shift that all genes share.

        They have no results where no cycle was found.
        """
        table = self.fit.all_tests(
            method=self.test_method, resamples=self.resamples, seed=self.screen.seed
        )
        rows = [
            {"test": "same_phase", "environment": a, "other_environment": b, "gene": ""}
            | shift.test(self.screen.level)
            for (a, b), shift in self.screen.shifts.items()
        ]
        if rows:
            table = pd.concat([table, pd.DataFrame(rows)] if len(table) else [pd.DataFrame(rows)])
            table = table.reindex(columns=_TEST_COLUMNS)
            table = table.sort_values("gene", key=lambda genes: genes != "", kind="stable")
        found = [name for name, estimated in self._estimated.items() if estimated]
        void = ~table[["environment", "other_environment"]].isin([*found, ""]).all(axis=1)
        void &= table["test"] != "same_phase"
        table.loc[void, ["effect", "statistic", "p_value"]] = np.nan
        table.loc[void, "method"] = "no cycle was found"
        return table.reset_index(drop=True)

    @cached_property
    def sample_quality(self) -> pd.DataFrame:
        """Each sample's depth, size factor and weight, and whether it was left out."""
        return sample_quality(self.given, self.screen.data, self.screen.sample_weights)

    @property
    def findings(self) -> list[str]:
        """What was found, in plain sentences."""
        screen, several = self.screen, len(self.cycles) > 1
        assumed = self.fit.model.period_range != self.asked.period_range
        sentences = [
            f"{name}: " * several
            + (
                finding.of_environment(screen, name, self.culture.query("environment == @name"))
                if cycles
                else finding.of_no_cycle(screen, name, assumed)
            )
            for name, cycles in self.cycles.items()
        ]
        if any(self.cycles.values()):
            pairs = self.changes.groupby(["environment", "other_environment"], sort=False)
            first = screen.data.environment_names[0]
            sentences += [
                finding.of_changes(screen, pair, rows)
                for pair, rows in pairs
                if pairs.ngroups <= _DESCRIBED_PAIRS or pair[0] == first
            ]
        if screen.templates:
            return sentences
        if assumed or any(self.cycles.values()):
            sentences.append(finding.of_rhythm(screen, self.asked.rhythm != "auto", assumed))
        left_out = screen.data.notes[len(self.given.notes) :]
        return [*sentences, *left_out, *notes_on_weights(self.sample_quality), *screen.design_notes]

    @property
    def _estimated(self) -> dict[str, bool]:
        """Whether each environment's own fit describes a cycle. One may borrow another's period."""
        cultures = self.screen.cultures
        fixed = all(c.bounds.period[0] == c.bounds.period[1] for c in cultures.values())
        own = fixed or not any(culture.shown for culture in cultures.values())
        return {n: found and (own or cultures[n].shown) for n, found in self.cycles.items()}

    def wave_curves(self, environment: str, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return the curves of the genes at `rows` of the data: the trend and both harmonics."""
        genes = self._in(environment).iloc[rows]
        curves = genes[list(PARAMETERS)].to_numpy(float)
        known, means = np.isfinite(curves).all(axis=1), np.full((len(rows), len(times)), np.nan)
        if known.any():
            means[known] = trajectories(times, curves[known])
        second = self.screen.cultures[environment].wave(times, harmonic=2)
        return means + (harmonic_coefficients(genes)[:, None] * second).real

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
            means = self.wave_curves(name, rows, times)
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
            names=list(part.labels),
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
        return series.plot_lines(lines, TimeAxis.of(part), quantity, ax, points, part.labels[0])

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
    period: float | tuple[float, float] | None = None,
    rhythm: Rhythm | None = None,
    adjust: str | Iterable[str] | None = None,
    reference: str | None = None,
    test_method: Literal["one-step", "whitened", "blocks"] | None = None,
    resamples: int = 2000,
    seed: int = 0,
    **options: Any,
) -> CycleAnalysis:
    """Estimate each environment's cycle, and screen every gene against it.

    Parameters
    ----------
    data : TimeCourse
    markers : iterable of str, optional
        Genes known to cycle. Without them the table is searched for a cycle.
    model : RandomPeriods, optional
        `RandomPeriods.paper()` runs the published procedure.
    period : float or (float, float), optional
        A known period, or a range to search, in place of the model's `period_range`.
    rhythm : {"auto", "released", "steady"}, optional
        In place of the model's.
    adjust : str or iterable of str, optional
        Columns of the sample sheet to allow for: see `TimeCourse.adjusted_for`.
    reference : str, optional
        The environment that the others are set against. By default, one named like a control.
    test_method, resamples
        The `method` and `resamples` of `PeriodsFit.all_tests`.
    seed : int
    **options
        Those of `PeriodsFit.screen`, such as `fdr`.
    """
    model = model or RandomPeriods()
    if period is not None:
        model = replace(model, period_range=period if np.ndim(period) else (period, period))  # type: ignore[arg-type]
    asked = model if rhythm is None else replace(model, rhythm=rhythm)
    given = asked.procedure.arrange(checked_data(data).adjusted_for(adjust), reference)
    data = asked.procedure.sound_samples(given)
    if markers is not None:
        chosen = data.select(markers)
        fit = asked.settled(chosen, markers=True).fit(chosen, seed=seed)
    elif len(data.genes) <= asked.procedure.most_assumed_markers:
        fit = asked.fit(data, seed=seed)
    else:
        model = asked.settled(data, markers=False)
        found = find_markers(data, model.bounds, model.steady)
        fit = model.fit(found.data, seed=seed)
        fit = replace(fit, notes=(*found.notes, *fit.notes), searched=found.evidence)
    screen = fit.prepare_screen(data, seed=seed, **options)
    return CycleAnalysis(fit, screen, given, asked, test_method, resamples)


def harmonic_coefficients(genes: pd.DataFrame) -> np.ndarray:
    """Return K exp(iφ) of the second harmonic in each row of genes.csv, or 0 if it has none."""
    second = genes.reindex(columns=["harmonic_amplitude", "harmonic_phase"]).fillna(0.0)
    return (second["harmonic_amplitude"] * np.exp(1j * second["harmonic_phase"])).to_numpy()
