"""Screening a table against a fit's cycles: the tables of genes, own fits, changes and samples."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayescycle.annotation.names import with_name_column
from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import Caution
from bayescycle.errors import InputError
from bayescycle.inference.fdr import check_fdr
from bayescycle.inference.wald import check_level
from bayescycle.linear.regression import indicators
from bayescycle.linear.terms import Adjustment
from bayescycle.periods import rules
from bayescycle.periods.estimation.baseline import Baseline
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.culture_fit import CultureFit
from bayescycle.periods.screening.calls import Calls
from bayescycle.periods.screening.changes import compare_calls
from bayescycle.periods.screening.columns import day_length, nuisance_for_any_period, repeats
from bayescycle.periods.screening.culture import Culture
from bayescycle.periods.screening.evidence import Evidence, weigh_evidence
from bayescycle.periods.screening.levels import Levels
from bayescycle.periods.screening.own_fits import own_fits, published_fits
from bayescycle.periods.screening.rhythm import is_daily, is_steady, made_steady
from bayescycle.periods.screening.shared_shift import SharedShift
from bayescycle.periods.screening.templates import Templates
from bayescycle.periods.screening.usable import split_environments, usable

_LEADING = ["gene", "environment", "status", "cycling", "rank", "probability", "q_value"]
_LEADING += ["amplitude", "phase", "peak_time"]
_WITHOUT_A_CYCLE = ["cycling", "probability", "q_value", "p_value", "level"]
_PAIR = ["gene", "environment", "other_environment", "change", "p_value", "q_value"]


@dataclass(frozen=True, eq=False)
class Screen:
    """Every gene of `data`, scored against the `fits` of `markers`. See `PeriodsFit.screen`.

    Attributes
    ----------
    searched : dict
        If a search chose the markers, its evidence for a cycle in each environment.
    bounds : callable
        Takes an environment's times, and gives where its period and σ were sought.
    rhythm : {"auto", "released", "steady"}
    """

    markers: TimeCourse
    fits: tuple[CultureFit, ...]
    searched: dict[str, Evidence]
    bounds: Callable[[np.ndarray], Bounds]
    data: TimeCourse
    fdr: float | None = None
    level: float = 0.95
    smallest_amplitude: float | None = None
    templates: Templates | None = None
    seed: int = 0
    rhythm: str = "auto"

    def __post_init__(self) -> None:
        if self.fdr is not None:
            check_fdr(self.fdr)
        if self.smallest_amplitude is not None and not 0 <= self.smallest_amplitude < np.inf:
            raise InputError(
                f"smallest_amplitude must be 0 or more; got {self.smallest_amplitude}."
            )
        if self.smallest_amplitude is not None and self.templates:
            raise InputError("Templates score by correlation, so they take no smallest amplitude.")
        check_level(self.level)
        fitted = self.markers
        if unknown := set(self.data.environment_names) - set(fitted.environment_names):
            raise InputError(
                f"The fit has no culture for {', '.join(sorted(unknown))}; it has "
                f"{', '.join(fitted.environment_names)}. Fit the markers in those environments."
            )
        if len({self.data.time_unit, fitted.time_unit} - {None}) > 1:
            raise InputError(
                f"The fit's times are in {fitted.time_unit} and the data's in "
                f"{self.data.time_unit}. Read both in one unit."
            )

    @property
    def false_discovery_rate(self) -> float:
        """The rate that the calls aim at."""
        return self.fdr or (rules.PAPER_FDR if self.templates else rules.FDR)

    @cached_property
    def _parts(self) -> dict[str, TimeCourse]:
        parts = split_environments(self.data, self.bounds)
        for name, part in parts.items():
            if not usable(part, steady=self.rhythm == "steady").any():
                raise InputError(f"No gene of {name!r} varies and has enough values for a wave.")
        return parts

    @cached_property
    def cultures(self) -> dict[str, Culture]:
        """Each environment's wave, whether it cycles, and whether it is steady."""
        fits = dict(zip(self.markers.environment_names, self.fits, strict=True))
        day = self._day
        series = [part.sample_table.all_times for part in self._parts.values()]
        cultures = []
        for name in self._parts:
            period, sigma = fits[name].curves[0, :2]
            covariance = fits[name].covariance.within(2)[0]
            cultures.append(Culture(period, sigma, covariance, fits[name].problem.bounds, True))
        pairs = zip(cultures, series, strict=True)
        known = all(culture.bounds.frequencies(times) < 1 for culture, times in pairs)
        if not (known and self.rhythm == "steady"):
            cultures = [
                replace(culture, cycles=any(e.convincing for e in self._evidence(name, culture)))
                for name, culture in zip(self._parts, cultures, strict=True)
            ]
        if self.rhythm == "steady" or (self.rhythm == "auto" and is_steady(cultures, series, day)):
            cultures = made_steady(cultures, day, known)
        return dict(zip(self._parts, cultures, strict=True))

    def _evidence(self, name: str, culture: Culture) -> Iterator[Evidence]:
        """A search has the last word. Otherwise the markers or the table can show a cycle."""
        if name in self.searched:
            yield self.searched[name]
            return
        for part, markers in [(self.markers.environment(name), True), (self._parts[name], False)]:
            wave = culture.period, culture.sigma
            yield weigh_evidence(part.take(usable(part)), wave, culture.bounds, markers)

    @cached_property
    def calls(self) -> dict[str, Calls]:
        """The default screen of each environment."""
        return {name: self._call(name, culture) for name, culture in self.cultures.items()}

    def _call(self, name: str, culture: Culture) -> Calls:
        part = self._parts[name]
        return Calls.of(part, culture, self.false_discovery_rate, self.smallest_amplitude)

    @cached_property
    def genes(self) -> pd.DataFrame:
        """The table of genes.csv."""
        table = pd.concat(map(self._genes_in, self._parts), ignore_index=True)
        return with_name_column(table, self.data)

    def _genes_in(self, name: str) -> pd.DataFrame:
        part, culture = self._parts[name], self.cultures[name]
        if self.templates:
            table = self.templates.table(part, culture, self.false_discovery_rate, self.seed)
            merit = table["score"].to_numpy()
        else:
            table, merit = self.calls[name].table(self.level), self.calls[name].merit
            if not culture.cycles:
                # There is no wave to describe; the rank still says which genes came closest.
                table[table.columns.difference(_WITHOUT_A_CYCLE)] = np.nan
        order = np.lexsort([part.genes[table.index].astype(str), -merit])
        table["rank"] = pd.array(np.argsort(order) + 1, "Int64")
        called = table.index[table["cycling"]]
        table = table.reindex(range(len(part.genes)))
        left_out = (part.status == "ok") & table["rank"].isna()
        table = table.assign(
            gene=part.genes,
            environment=name,
            status=np.where(left_out, "too few values", part.status),
            cycling=table.index.isin(called),
        )
        return table.reindex(columns=[*_LEADING, *table.columns.difference(_LEADING, sort=False)])

    @cached_property
    def gene_fits(self) -> pd.DataFrame:
        """The table of gene_fits.csv: each marker and cycling gene with a period of its own."""
        return pd.concat(map(self._own_fits_in, self._parts), ignore_index=True)

    def _own_fits_in(self, name: str) -> pd.DataFrame:
        part, culture = self._parts[name], self.cultures[name]
        called = self.genes["cycling"][self.genes["environment"] == name].to_numpy()
        marker = pd.Index(part.genes).isin(self.markers.genes)
        (low, high), largest = culture.bounds.period, culture.bounds.sigma
        baseline = None if self.templates else Baseline.of(part.times, culture.period)
        # A long trace can show a period of its own, however far that is from the others'.
        traces = baseline is not None and len(part.genes) <= rules.MAX_MARKERS
        rows = (called | marker | traces) & usable(
            part, steady=culture.steady, more=(low < high) + (largest > 0)
        )
        times, values = part.times, part.values[rows]
        if self.templates:
            table = published_fits(times, values, culture.bounds, called[rows], self.level)
        else:
            drift, bounds = (
                bool(repeats(times, culture.period)) or not culture.steady,
                culture.bounds,
            )
            nuisance = nuisance_for_any_period(part.sample_table, drift)
            if baseline:
                nuisance, bounds = np.c_[nuisance, baseline.at(times)], baseline.narrow(bounds)
            table = own_fits(times, values, bounds, nuisance, self.level)
        table.insert(0, "gene", part.genes[rows])
        table.insert(1, "environment", name)
        table.insert(table.columns.get_loc("at_bound") + 1, "marker", marker[rows])
        return with_name_column(table, part, rows)

    @cached_property
    def _pairs(self) -> dict[tuple[str, str], tuple[Calls, Calls]]:
        """A culture with no cycle is asked for the other's wave, which shows what was lost."""

        def calls(name: str, other: str) -> Calls:
            if self.cultures[name].cycles or not self.cultures[other].cycles:
                return self.calls[name]
            return self._call(name, replace(self.cultures[other], cycles=False))

        return {
            (a, b): (calls(a, b), calls(b, a)) for a, b in itertools.combinations(self._parts, 2)
        }

    @cached_property
    def shifts(self) -> dict[tuple[str, str], SharedShift]:
        """The delay that all genes share, for each pair of environments."""
        return {pair: SharedShift.between(*calls) for pair, calls in self._pairs.items()}

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The table of changes.csv: each gene, for each pair of environments."""
        if not self._pairs:
            return with_name_column(pd.DataFrame(columns=_PAIR), self.data)
        frames, levels = [], Levels.of(self.data, self.calls)
        for pair, calls in self._pairs.items():
            table = compare_calls(*calls, self.shifts[pair], self.level)
            table = table.reindex(range(len(self.data.genes))).join(levels.change(*pair))
            table = table.assign(
                gene=self.data.genes, environment=pair[0], other_environment=pair[1]
            )
            called = table[["cycling", "other_cycling"]].eq(True)
            frames.append(table.fillna({"change": "undecided"}).assign(**called))
        table = pd.concat(frames, ignore_index=True)
        table = table[[*_PAIR, *table.columns.difference(_PAIR, sort=False)]]
        return with_name_column(table, self.data)

    @cached_property
    def design_notes(self) -> list[str]:
        """What was allowed for, what was not used, and what is confounded with what is tested."""
        design = self.data.sample_table
        notes = Adjustment.of(design).notes(indicators(design.environment), "the environment")
        for name, calls in self.calls.items():
            what = "the time of day" if is_daily(calls.culture.period, self._day) else "the cycle"
            what += f" in {name}" * (len(self.calls) > 1)
            own = Adjustment.of(calls.genes.sample_table).notes(calls.waves.tested[:, :2], what)
            notes += [note for note in own if isinstance(note, Caution)]
        return notes

    @property
    def _day(self) -> float:
        return day_length(self.data.time_unit or self.markers.time_unit)

    @cached_property
    def sample_weights(self) -> np.ndarray:
        """Each sample's weight within its environment. Templates weigh all alike."""
        weights = np.ones(len(self.data.samples))
        for name in () if self.templates else self._parts:
            weights[self.data.environments == name] = self.calls[name].waves.weights.samples
        return weights
