"""Screening a table against a fit's cultures: the tables of genes, own fits and changes."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.wald import check_level
from bayescycle.periods import rules
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.culture_fit import CultureFit
from bayescycle.periods.estimation.trajectory import PARAMETERS, trajectories
from bayescycle.periods.screening.calls import Calls
from bayescycle.periods.screening.changes import compare_calls
from bayescycle.periods.screening.culture import Culture
from bayescycle.periods.screening.evidence import Evidence, weigh_evidence
from bayescycle.periods.screening.own_fits import own_fits
from bayescycle.periods.screening.templates import Templates
from bayescycle.periods.screening.usable import split_environments, usable

_LEADING = ["gene", "environment", "status", "cycling", "rank", "probability", "q_value"]
_LEADING += ["amplitude", "phase", "peak_time"]
_PAIR = ["gene", "environment", "other_environment", "change", "p_value", "q_value"]


@dataclass(frozen=True, eq=False)
class Screen:
    """Every gene of `data`, scored against the `fits` of `markers`. See `PeriodsFit.screen`."""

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

    def __post_init__(self) -> None:
        if self.fdr is not None and not 0 < self.fdr < 1:
            raise InputError(f"fdr must lie between 0 and 1, such as 0.05; got {self.fdr}.")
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
        """The rate that the calls aim at. The paper's is 1%."""
        return self.fdr or (rules.PAPER_FDR if self.templates else rules.FDR)

    @cached_property
    def _parts(self) -> dict[str, TimeCourse]:
        parts = split_environments(self.data, self.bounds)
        for name, part in parts.items():
            if not usable(part).any():
                raise InputError(f"No gene of {name!r} varies and has six values at five times.")
        return parts

    @cached_property
    def cultures(self) -> dict[str, Culture]:
        """Each environment's culture, and whether it cycles."""
        fits = dict(zip(self.markers.environment_names, self.fits, strict=True))
        cultures = {}
        for name in self._parts:
            fit = fits[name]
            period, sigma = fit.curves[0, :2]
            covariance = fit.covariance.within()[0, :2, :2]
            culture = Culture(period, sigma, covariance, fit.problem.bounds, cycles=True)
            cultures[name] = replace(
                culture, cycles=any(e.convincing for e in self._evidence(name, culture))
            )
        return cultures

    def _evidence(self, name: str, culture: Culture) -> Iterator[Evidence]:
        """A search has the last word. Otherwise the markers or the table can show a cycle."""
        if name in self.searched:
            yield self.searched[name]
            return
        for part, markers in [(self.markers.environment(name), True), (self._parts[name], False)]:
            values = part.values[usable(part)]
            chosen = culture.period, culture.sigma
            yield weigh_evidence(
                part.times, part.replicates, values, chosen, culture.bounds, markers
            )

    @cached_property
    def _calls(self) -> dict[str, Calls]:
        return {name: self._call(name, culture) for name, culture in self.cultures.items()}

    def _call(self, name: str, culture: Culture) -> Calls:
        part = self._parts[name]
        return Calls.of(part, culture, self.false_discovery_rate, self.smallest_amplitude)

    @cached_property
    def genes(self) -> pd.DataFrame:
        """The table of genes.csv."""
        return pd.concat(map(self._genes_in, self._parts), ignore_index=True)

    def _genes_in(self, name: str) -> pd.DataFrame:
        part, culture = self._parts[name], self.cultures[name]
        if self.templates:
            table = self.templates.table(part, culture, self.false_discovery_rate, self.seed)
            merit = table["score"]
        else:
            table = self._calls[name].table(self.level)
            merit = table["amplitude"]
            if culture.cycles:
                table[["intercept", "slope"]] = _trends(part, table)
            else:
                # There is no wave to describe; the rank still says which genes came closest.
                table = table.reindex(columns=[*table, "intercept", "slope"])
                table[table.columns.difference(["cycling", "probability", "q_value"])] = np.nan
        order = np.lexsort([part.genes[table.index].astype(str), -merit, ~table["cycling"]])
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
        part, bounds = self._parts[name], self.cultures[name].bounds
        called = self.genes["cycling"][self.genes["environment"] == name].to_numpy()
        marker = pd.Index(part.genes).isin(self.markers.genes)
        rows = (called | marker) & usable(part, 6)
        checked = called[rows] if self.templates else None
        table = own_fits(part.times, part.values[rows], bounds, checked)
        table.insert(0, "gene", part.genes[rows])
        table.insert(1, "environment", name)
        return table.assign(marker=marker[rows])

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The table of changes.csv: each gene, for each pair of environments."""
        frames = []
        for pair in itertools.combinations(self._parts, 2):
            table = compare_calls(*self._comparable(pair), self.level)
            table = table.reindex(range(len(self.data.genes)))
            table = table.assign(
                gene=self.data.genes, environment=pair[0], other_environment=pair[1]
            )
            called = table[["cycling", "other_cycling"]].eq(True)
            frames.append(table.fillna({"change": "undecided"}).assign(**called))
        table = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=_PAIR)
        return table[[*_PAIR, *table.columns.difference(_PAIR, sort=False)]]

    def _comparable(self, pair: tuple[str, str]) -> tuple[Calls, Calls]:
        """A culture with no cycle is asked for the other's wave, which shows what was lost."""

        def calls(name: str, other: str) -> Calls:
            if self.cultures[name].cycles or not self.cultures[other].cycles:
                return self._calls[name]
            return self._call(name, replace(self.cultures[other], cycles=False))

        return calls(*pair), calls(*pair[::-1])


def _trends(part: TimeCourse, table: pd.DataFrame) -> np.ndarray:
    """The least-squares intercept and slope of what each gene's wave leaves."""
    curves = table.assign(intercept=0.0, slope=0.0)[list(PARAMETERS)].to_numpy()
    left = part.values[table.index] - trajectories(part.times, curves)
    times = np.where(np.isnan(left), np.nan, part.times)
    middle = np.nanmean(times, axis=1)
    times -= middle[:, None]
    slope = np.nansum(times * left, axis=1) / np.nansum(times**2, axis=1)
    return np.c_[np.nanmean(left, axis=1) - slope * middle, slope]
