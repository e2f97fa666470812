"""The result of `RandomPeriods.sample`."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayescycle.errors import InputError
from bayescycle.inference.estimates import INTERVAL, summarise_draws, tails
from bayescycle.inference.verdict import Verdict
from bayescycle.periods import saving, tables
from bayescycle.periods.bayes.culture_draws import CultureDraws, culture_draws
from bayescycle.periods.bayes.pointwise import log_likelihood_by_time
from bayescycle.periods.bayes.predictive import posterior_check
from bayescycle.periods.estimation.likelihood import simulate_noise
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.trajectory import ANGLES, half_life
from bayescycle.periods.result import Model, PeriodsResult
from bayescycle.plots import draws as figures
from bayescycle.plots.style import SomeAxes, with_unit
from bayescycle.storage.record import Record, arguments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Enough for bands and checks, whose Monte Carlo error no one can see.
_THINNED_DRAWS = 1000
_FEW_GENES = 50


@dataclass(frozen=True, eq=False, repr=False)
class PeriodsPosterior(PeriodsResult):
    """Draws from the posterior of the random-periods model.

    Attributes
    ----------
    model : RandomPeriods
    data : TimeCourse
        The genes that were sampled.
    notes : tuple of str
        Genes that were left out, and reasons for doubt: a mode on its bound, say, or a predictive
        check that fails.
    idata : xarray.DataTree
        Draws of `model.build(data)`, for any function of ArviZ or PyMC. Its `log_likelihood` is
        that of each value given all the others, and `constant_data` gives each value's gene,
        environment, time and replicate.
    verdict : Verdict
        Whether the draws can be trusted.
    """

    idata: xr.DataTree
    verdict: Verdict
    problems: tuple[Problem, ...]
    pivots: tuple[float | None, ...]

    def __repr__(self) -> str:
        shown = self.summary().head(10) if self.model.periods == "per_gene" else self.culture
        heading = f"Random-periods posterior of {len(self.data.genes):,} genes"
        table = shown.to_string(float_format="{:.4g}".format)
        return "\n".join([heading, table, str(self.verdict), *self.notes])

    @cached_property
    def _cultures(self) -> list[CultureDraws]:
        return culture_draws(self.idata.posterior.to_dataset(), self.problems, self.pivots)

    @cached_property
    def _index(self) -> pd.DataFrame:
        return tables.parameter_index(self.data, self.problems)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return every parameter's posterior mean, standard deviation and central interval.

        The rows and the columns (`estimate`, `se`, `lower`, `upper`) are those of a fit's summary.
        Phases are summarised around the circle, so their limits may pass 0 or 2π. With pooled
        periods, the culture's `period` and `sigma` come first.
        """
        table = pd.DataFrame(np.nan, self._index.index, INTERVAL)
        for (name, culture), rows in self._index.groupby(["name", "culture"]):
            draws = self._cultures[culture].of_genes(name)
            table.loc[rows.index] = _describe(draws, level, name in ANGLES)
        if self.model.periods != "pooled":
            return table
        top = self.culture_at(level).query("parameter != 'half_life'")
        places = top["environment"] if len(self.problems) > 1 else [""] * len(top)
        labels = [tables.label(n, "", e) for n, e in zip(top["parameter"], places, strict=True)]
        return pd.concat([top[INTERVAL].set_axis(labels), table]).rename_axis("parameter")

    def _of_cultures(self) -> list[dict[str, np.ndarray]]:
        if self.model.periods == "per_gene":
            raise InputError("Each gene has a period of its own in this posterior: use `genes`.")
        spreads = [n for n in ("period_spread", "sigma_spread") if n in self.idata.posterior]
        return [
            {name: culture[name] for name in ("period", "sigma", *spreads)}
            for culture in self._cultures
        ]

    def culture_at(self, level: float = 0.95) -> pd.DataFrame:
        """Return each environment's `period`, `sigma` and `half_life`, with credible limits.

        The half-life's estimate is its median. Pooled periods add `period_spread` and
        `sigma_spread`: the standard deviations of the genes' logs about the culture's.
        """
        rows = []
        for name, draws in zip(self.data.environment_names, self._of_cultures(), strict=True):
            rows += [(name, key, *_describe(values, level)[0]) for key, values in draws.items()]
            halving = half_life(draws["period"], draws["sigma"])
            median, *limits = np.quantile(halving, [0.5, *tails(level)], method="nearest")
            rows.append((name, "half_life", median, np.nan, *limits))
        return tables.culture_table(rows)

    def differences(self, level: float = 0.95) -> pd.DataFrame:
        """Return the differences in period and in σ between each pair of environments.

        `estimate`, `se`, `lower` and `upper` are of the `other_environment` less the
        `environment`, and `probability_greater` is the probability that this is positive.
        """
        cultures, rows = zip(self.data.environment_names, self._of_cultures(), strict=True), []
        for (first, a), (second, b) in itertools.combinations(cultures, 2):
            for name in (
                n
                for n in ("period", "sigma")
                if n in self.idata.posterior and n not in self.model.same
            ):
                change = b[name] - a[name]
                rows.append(
                    (name, first, second, *_describe(change, level)[0], np.mean(change > 0))
                )
        keys = ["parameter", "environment", "other_environment"]
        return pd.DataFrame(rows, columns=[*keys, *INTERVAL, "probability_greater"])

    def genes_at(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each gene and environment: its parameters and their credible limits."""
        return tables.gene_table(self.data, self._index, self.summary(level))

    def curves_at(
        self,
        times: Iterable[float] | None = None,
        level: float = 0.95,
        *,
        genes: Iterable[str] | None = None,
    ) -> pd.DataFrame:
        """Return mean curves with pointwise credible bands, in the form of a fit's `curves`."""
        rows, frames = tables.chosen_rows(self.data, genes), []
        wanted = None if times is None else list(times)
        for culture, name in zip(self._cultures, self.data.environment_names, strict=True):
            grid, bands = tables.curve_times(culture.problem, wanted), []
            draws = slice(None, None, max(1, len(culture) // _THINNED_DRAWS))
            for some in np.array_split(rows, -(-len(rows) // 20)):
                means = culture.problem.means(culture.curves(some, draws), grid)
                bands.append([means.mean(axis=0), *np.quantile(means, tails(level), axis=0)])
            labels = tables.gene_labels(self.data)[rows]
            frames.append(tables.curve_table(labels, name, grid, *np.concatenate(bands, axis=1)))
        return pd.concat(frames, ignore_index=True)

    def predictive(self, *, seed: int = 0) -> xr.DataTree:
        """Return a copy of `idata` with a `posterior_predictive` group, for ArviZ's checks."""
        rng, parts = np.random.default_rng(seed), []
        for culture in self._cultures:
            observations = culture.problem.observations
            drawn = (
                r.means + simulate_noise(observations.lags, r.point, rng) for r in culture.runs()
            )
            parts.append(np.concatenate([values[:, observations.seen] for values in drawn]))
        like = self.idata.log_likelihood["expression"]
        tree = self.idata.copy()
        tree["posterior_predictive"] = like.copy(
            data=np.hstack(parts).reshape(like.shape)
        ).to_dataset()
        return tree

    def predictive_check(self, level: float = 0.95, *, seed: int = 0) -> pd.DataFrame:
        """Compare features of the residuals with those of data simulated from the posterior.

        Each `statistic` is one of `spread`, `serial_correlation`, `kurtosis`, `second_harmonic`
        (the share of variance at half the period) and `gene_correlation` (root mean square).
        `observed` is its mean for the data, and `replicated`, `lower` and `upper` describe it for
        simulations. A `p_value` near 0 or 1 means that the model misses the feature.
        """
        rng = np.random.default_rng(seed)
        checks = [posterior_check(c.thinned(_THINNED_DRAWS), level, rng) for c in self._cultures]
        return tables.by_environment(self.data, checks)

    def leave_out(self, unit: str) -> xr.DataTree:
        """Return draws with the `log_likelihood` of each "value" or "time", for `arviz.loo`.

        A value is predicted largely from the other genes' noise at its sample. A whole time, with
        all its genes and replicates, is predicted from the curves and the neighbouring times.
        """
        if unit == "value":
            return self.idata
        if unit != "time":
            raise InputError(f'A culture can leave out a "value" or a "time"; got {unit!r}.')
        if self.model.noise != "gaussian":
            raise InputError("The density of a whole time is known only for Gaussian noise.")
        # The cost grows as the cube of the number of genes.
        step = (
            1
            if len(self.data.genes) <= _FEW_GENES
            else max(1, len(self._cultures[0]) // _THINNED_DRAWS)
        )
        posterior = self.idata.posterior.to_dataset().isel(draw=slice(None, None, step))
        densities = log_likelihood_by_time(culture_draws(posterior, self.problems, self.pivots))
        times = [np.unique(problem.observations.times) for problem in self.problems]
        present = (
            np.concatenate(
                [
                    np.bincount(p.observations.time_index, p.observations.seen.sum(0))
                    for p in self.problems
                ]
            )
            > 0
        )
        names = np.repeat(self.data.environment_names, list(map(len, times)))
        coords = {
            "left_out": np.arange(len(names)),
            "time": ("left_out", np.concatenate(times)),
            "environment": ("left_out", names),
            **{name: posterior[name] for name in ("chain", "draw")},
        }
        likelihood = xr.Dataset({"expression": (("chain", "draw", "left_out"), densities)}, coords)
        groups = {"posterior": posterior, "log_likelihood": likelihood.isel(left_out=present)}
        return xr.DataTree.from_dict(groups)

    def plot_draws(self, axes: SomeAxes = None) -> np.ndarray:
        """Draw the histograms and the chains of the period and σ: two panels for each."""
        found, names = self.idata.posterior, self.data.environment_names
        labels = {"period": with_unit("Period", self.data.time_unit), "sigma": "σ"}
        chains = {
            text: {
                name: found[key].isel(environment=i, missing_dims="ignore").to_numpy()
                for i, name in enumerate(names)
            }
            for key, text in labels.items()
            if key in found and self.model.periods != "per_gene"
        }
        if not chains:
            raise InputError(
                "This model samples no period or σ for the culture: use ArviZ on idata."
            )
        return figures.plot_draws(chains, axes)

    def plot_predictive_check(
        self, check: pd.DataFrame | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the table of `predictive_check`, which is computed unless it is given."""
        return figures.plot_check(self.predictive_check() if check is None else check, ax)

    def _repr_html_(self) -> str:
        return self._html("posterior", str(self.verdict))

    def save(self, path: str | Path) -> None:
        """Write the posterior, with its specification and its data, to a netCDF file."""
        from bayescycle.storage import netcdf

        details = {
            "notes": self.notes,
            "cultures": [
                saving.describe_problem(problem) | {"pivot": pivot}
                for problem, pivot in zip(self.problems, self.pivots, strict=True)
            ],
            "verdict": arguments(self.verdict),
        }
        specification = arguments(self.model)
        record = Record("periods_posterior", specification, self.data, {}, details, self.idata)
        netcdf.write(record, path)

    @classmethod
    def from_record(cls, model: Model, record: Record) -> Self:
        """Rebuild a posterior from what `save` wrote."""
        notes, verdict = record.details["notes"], Verdict(**record.details["verdict"])
        problems = saving.restore_problems(record, model.periods)
        pivots = tuple(culture["pivot"] for culture in record.details["cultures"])
        return cls(model, record.data, notes, record.idata, verdict, problems, pivots)


def _describe(draws: np.ndarray, level: float, circular: bool = False) -> np.ndarray:
    """Return a row of `INTERVAL` for each column of draws."""
    columns = summarise_draws(draws.reshape(len(draws), -1), level, circular=circular)
    return np.column_stack(list(columns.values()))
