"""The result of `RandomPeriods.fit`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, cast

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.estimates import Estimates, interval, propagate
from bayescycle.inference.hypothesis import HypothesisTest
from bayescycle.inference.sandwich import BlockCovariance
from bayescycle.inference.wald import critical_value
from bayescycle.periods import saving, tables
from bayescycle.periods.estimation.culture_fit import CultureFit, ModeFit, sigma_derivative
from bayescycle.periods.estimation.ties import Tie, tied
from bayescycle.periods.estimation.trajectory import AMPLITUDES, PERIOD, PHASES, SIGMA, half_life
from bayescycle.periods.hypotheses.constraints import Hypothesis, read_hypothesis, working_values
from bayescycle.periods.hypotheses.standard import choose_tester, standard_tests
from bayescycle.periods.result import Model, PeriodsResult
from bayescycle.periods.screening.evidence import Evidence
from bayescycle.periods.screening.screen import Screen
from bayescycle.periods.screening.templates import Templates
from bayescycle.storage.record import Record, arguments


@dataclass(frozen=True, eq=False, repr=False)
class PeriodsFit(PeriodsResult):
    """A point fit of the random-periods model, with confidence intervals and tests.

    Attributes
    ----------
    model : RandomPeriods
    data : TimeCourse
        The genes that were fitted.
    notes : tuple of str
        Genes that were left out, and reasons for doubt, such as an estimate on its bound.
    searched : dict
        If a search chose the genes, its evidence for a cycle, by environment.
    """

    cultures: tuple[CultureFit, ...] = field(repr=False)
    searched: dict[str, Evidence] = field(default_factory=dict)

    def __repr__(self) -> str:
        shown = self.culture if self.model.periods != "per_gene" else self.summary().head(10)
        heading = f"Random-periods fit of {len(self.data.genes):,} genes"
        return "\n".join([heading, shown.to_string(float_format="{:.4g}".format), *self.notes])

    @cached_property
    def _index(self) -> pd.DataFrame:
        index = tables.parameter_index(self.data, [fit.problem for fit in self.cultures])
        return tables.with_pooled_cultures(index) if self.model.periods == "pooled" else index

    @cached_property
    def _tie(self) -> Tie | None:
        same = tied([fit.problem for fit in self.cultures], self.model.same)
        return Tie(cast(Sequence[ModeFit], self.cultures), same) if same else None

    @cached_property
    def _covariances(self) -> list[BlockCovariance]:
        if self._tie:
            return [self._tie.covariance(culture) for culture in range(len(self.cultures))]
        return [fit.covariance for fit in self.cultures]

    @cached_property
    def _working(self) -> Estimates:
        """The estimates with σ² in the place of σ, in which the curve is regular at 0."""
        cultures, blocks, slots = self._index[["culture", "block", "slot"]].to_numpy().T
        named = self.cultures[0].problem.named_slots
        curves = np.stack([fit.blocks[:, :named] for fit in self.cultures])
        variances = np.stack(
            [covariance.within(named).diagonal(0, 1, 2) for covariance in self._covariances]
        )

        def covariance(at: np.ndarray) -> np.ndarray:
            matrix = np.zeros((len(at), len(at)))
            if self._tie:
                matrix = self._tie.across(cultures[at], blocks[at], slots[at])
            for culture, within in enumerate(self._covariances):
                own = cultures[at] == culture
                matrix[np.ix_(own, own)] = within.between(blocks[at[own]], slots[at[own]])
            return matrix

        return Estimates(
            self._index.index,
            working_values(curves[cultures, blocks, slots], slots),
            variances[cultures, blocks, slots],
            covariance,
            np.array([fit.df for fit in self.cultures])[cultures],
        )

    @cached_property
    def _estimates(self) -> Estimates:
        working, is_sigma = self._working, self._index["slot"].to_numpy() == SIGMA
        values = np.where(is_sigma, np.sqrt(np.abs(working.values)), working.values)
        return working.transformed(
            values, np.where(is_sigma, sigma_derivative(values, working.errors), 1)
        )

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return every parameter's `estimate`, `se`, and confidence limits `lower` and `upper`.

        Rows are named like `period` and `phase[PCNA]`; with several environments, like
        `period[tumour]` and `phase[PCNA, tumour]`. The limits of a phase may pass 0 or 2π.
        """
        table, slots = self._estimates.summary(level), self._index["slot"].to_numpy()
        estimate, lower, upper = (table[name] for name in ("estimate", "lower", "upper"))
        lower = lower.mask(np.isin(slots, [PERIOD, *AMPLITUDES]), lower.clip(0))
        # From σ², the lower limit reaches 0 just when the test of σ = 0 would accept.
        lower = lower.mask(slots == SIGMA, np.sqrt(self._working.summary(level)["lower"].clip(0)))
        lower = lower.mask(np.isin(slots, PHASES), lower.clip(estimate - np.pi))
        upper = upper.mask(np.isin(slots, PHASES), upper.clip(upper=estimate + np.pi))
        return table.assign(lower=lower, upper=upper)

    def culture_at(self, level: float = 0.95) -> pd.DataFrame:
        """Return each environment's `period`, `sigma` and `half_life`, with confidence limits.

        The half-life is the time from release until the amplitude has halved. A parameter that the
        model fixes has limits equal to its value. Pooled periods add `period_spread` and
        `sigma_spread`: the standard deviations of the genes' logs about the culture's.
        """
        if self.model.periods == "per_gene":
            raise InputError("Each gene has a period of its own in this fit: use `genes`.")
        summary, names, rows = self.summary(level), self.data.environment_names, []
        for name, fit in zip(names, self.cultures, strict=True):
            found = {}
            for parameter, value in zip(("period", "sigma"), fit.curves[0], strict=False):
                key = tables.label(parameter, "", name if len(names) > 1 else "")
                free = key in summary.index
                found[parameter] = summary.loc[key].to_numpy() if free else [value, 0, value, value]
            estimate, _, upper, lower = half_life(found["period"][0], found["sigma"])
            for parameter, (value, error) in fit.spreads().items():
                reach = np.exp(critical_value(level) * error)
                found[parameter] = [value, value * error, value / reach, value * reach]
            found["half_life"] = [estimate, np.nan, lower, upper]
            rows += [(name, parameter, *values) for parameter, values in found.items()]
        return tables.culture_table(rows)

    def genes_at(self, level: float = 0.95) -> pd.DataFrame:
        """Return a row for each gene and environment: its parameters, their limits, and its noise.

        `noise` is the standard deviation of the gene's noise, `shared` the part of that variance
        which it shares with other genes, and `sse` the sum of squared residuals.
        """
        table = tables.gene_table(self.data, self._index, self.summary(level))
        columns: dict[str, list[np.ndarray]] = {"noise": [], "shared": [], "sse": []}
        for fit in self.cultures:
            arrange = fit.problem.observations.in_input_order
            columns["noise"].append(arrange(fit.linearised.scale))
            columns["shared"].append(arrange(1 - fit.linearised.own_share[:, 0]))
            columns["sse"].append(arrange((fit.residuals**2).sum(axis=1)))
        return table.assign(**{name: np.concatenate(parts) for name, parts in columns.items()})

    def curves_at(
        self,
        times: Iterable[float] | None = None,
        level: float = 0.95,
        *,
        genes: Iterable[str] | None = None,
    ) -> pd.DataFrame:
        """Return fitted curves with pointwise confidence bands.

        The columns are `gene`, `environment`, `time`, `estimate`, `lower` and `upper`. By default
        every gene is drawn, on a fine grid across each environment's times.
        """
        rows, frames = tables.chosen_rows(self.data, genes), []
        wanted = None if times is None else list(times)
        names = self.data.environment_names
        for name, fit, covariance in zip(names, self.cultures, self._covariances, strict=True):
            grid = tables.curve_times(fit.problem, wanted)
            blocks = np.argsort(fit.problem.observations.rows)[rows]
            means, jacobian = fit.problem.linearise(fit.curves[blocks], grid)
            variance = propagate(jacobian, covariance.within()[blocks])
            estimate, _, *limits = interval(means, variance, level, fit.df).values()
            labels = tables.gene_labels(self.data)[rows]
            frames.append(tables.curve_table(labels, name, grid, estimate, *limits))
        return pd.concat(frames, ignore_index=True)

    def cov_params(self, parameters: Iterable[str] | None = None) -> pd.DataFrame:
        """Return the sandwich covariance of the named parameters, or of all."""
        return self._estimates.cov_params(parameters)

    def wald_test(self, hypothesis: Hypothesis) -> HypothesisTest:
        """Test a hypothesis about the parameters with the sandwich covariance.

        Parameters
        ----------
        hypothesis : str, list of str, or callable
            Equations in the names of `summary()`, such as `"phase[PCNA] = phase[CDC6]"` or
            `["slope[PCNA] = 0", "period = 15"]`. Or a differentiable function h of a Series of the
            parameters, which is zero under the hypothesis. Differences of phase wrap in both.
        """
        constraints = read_hypothesis(hypothesis, self._index, self.summary())
        if constraints.drops_a_wave:
            raise InputError(
                "A wave of amplitude 0 has no phase, so the Wald test does not hold there. Use "
                "bootstrap_test, or screen."
            )
        result = self._working.wald_test(constraints.used.index, constraints.evaluate)
        if constraints.zeros == (SIGMA,) and result.statistic > 0:
            # Under the null, half of the estimates fall on the boundary.
            return replace(result, p_value=result.p_value / 2, method=f"{result.method}, one-sided")
        return result

    def bootstrap_test(
        self,
        hypothesis: Hypothesis,
        *,
        method: Literal["whitened", "blocks"] | None = None,
        resamples: int = 2000,
        block_length: int | None = None,
        seed: int = 0,
    ) -> HypothesisTest:
        """Test a hypothesis by refitting data drawn under it, with the same times for all genes.

        Parameters
        ----------
        hypothesis : str, list of str, or callable
            As for `wald_test`.
        method : {"whitened", "blocks"}, optional
            "blocks" is the published moving-block bootstrap, and the default under `paper()`.
            "whitened" resamples innovations and gives them back their serial correlation.
        resamples : int
        block_length : int, optional
            In distinct times: 9 for 47 of them, and fewer or more with their cube root.
        seed : int
        """
        if self.model.periods == "pooled" or self._tie:
            raise InputError(
                "The bootstrap cannot refit pooled periods, or environments that have a period or "
                "σ in common. Use wald_test."
            )
        constraints = read_hypothesis(hypothesis, self._index, self.summary())
        chosen = method or ("blocks" if block_length else self.model.procedure.bootstrap_method)
        tester = choose_tester(chosen, ("whitened", "blocks"), resamples, block_length, seed)
        return tester.test(self.cultures, constraints)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The table of `all_tests`, by the default method."""
        return self.all_tests()

    def all_tests(
        self,
        *,
        method: Literal["one-step", "whitened", "blocks"] | None = None,
        resamples: int = 2000,
        block_length: int | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Return the ready-made tests, a row for each.

        `test` is `no_attenuation` (σ = 0), `common_period` (one period and σ for all genes,
        against one for each), `same_period` or `same_sigma` (between two environments), or
        `gene_no_attenuation`. The other columns are `environment`, `other_environment`, `gene`,
        `effect`, `statistic`, `df`, `p_value` and `method`.

        The options are those of `bootstrap_test`. The default method, "one-step", resamples the
        linearised model and needs no refits; under `paper()` it is "blocks".
        """
        if self._tie:
            raise InputError(
                "These tests need a period and σ for each environment: fit without `same`."
            )
        chosen = method or ("blocks" if block_length else self.model.procedure.test_method)
        tester = choose_tester(
            chosen, ("one-step", "whitened", "blocks"), resamples, block_length, seed
        )
        return standard_tests(self.data, self.cultures, self._index, tester)

    def screen(
        self,
        data: TimeCourse,
        *,
        fdr: float | None = None,
        level: float = 0.95,
        smallest_amplitude: float | None = None,
        templates: Templates | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Score every gene of `data` against this fit's cultures; the table of genes.csv.

        Parameters
        ----------
        data : TimeCourse
        fdr : float, optional
            The false discovery rate of the calls: 0.05, or with templates the paper's 0.01.
        level : float
            Of the intervals.
        smallest_amplitude : float, optional
            What a cycle must exceed. 0 means any wave, which is the default for a steady rhythm. In
            a released culture, the default is enough to stand out from the other genes.
        templates : Templates, optional
            Screen by correlation, as published. `paper()` does, with its 24 templates.
        seed : int
            For the templates' permutations.
        """
        options = {"fdr": fdr, "level": level, "smallest_amplitude": smallest_amplitude}
        return self.prepare_screen(data, templates=templates, seed=seed, **options).genes

    def prepare_screen(
        self, data: TimeCourse, templates: Templates | None = None, **options: Any
    ) -> Screen:
        """Return the screen whose table of genes `screen` gives. It has other tables too."""
        if self.model.periods != "shared":
            raise InputError("The screen needs one period for the culture: fit shared periods.")
        cultures = self.data, self.cultures, self.searched, self.model.bounds
        procedure = self.model.procedure
        options["rhythm"] = self.model.rhythm if procedure.chooses_rhythm else "released"
        options["templates"] = templates or procedure.templates
        return Screen(*cultures, procedure.sound_samples(data), **options)

    @property
    def log_likelihood(self) -> float:
        """The maximum of the likelihood, without the priors."""
        if self._tie:
            return self._tie.log_likelihood
        return sum(fit.log_likelihood for fit in self.cultures)

    @property
    def parameter_count(self) -> int:
        """The number of free parameters, those of the noise included."""
        spared = self._tie.spared_parameters if self._tie else 0
        return sum(fit.parameter_count for fit in self.cultures) - spared

    @property
    def aic(self) -> float:
        """Akaike's criterion; lower is better."""
        return 2 * self.parameter_count - 2 * self.log_likelihood

    @property
    def aicc(self) -> float:
        """AIC, corrected for short series, in which it favours too many parameters."""
        return self.aic + sum(fit.small_sample_penalty for fit in self.cultures)

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with each value as one observation; lower is better."""
        observations = np.isfinite(self.data.values).sum()
        return float(np.log(observations) * self.parameter_count - 2 * self.log_likelihood)

    def _repr_html_(self) -> str:
        return self._html("fit")

    def save(self, path: str | Path) -> None:
        """Write the fit, with its specification and its data, to a netCDF file."""
        from bayescycle.storage import netcdf

        estimates, cultures = saving.describe_fits(self.cultures)
        searched = {name: arguments(evidence) for name, evidence in self.searched.items()}
        details = {"notes": self.notes, "cultures": cultures, "searched": searched}
        record = Record("periods_fit", arguments(self.model), self.data, estimates, details)
        netcdf.write(record, path)

    @classmethod
    def from_record(cls, model: Model, record: Record) -> Self:
        """Rebuild a fit from what `save` wrote."""
        searched = {name: Evidence(**saved) for name, saved in record.details["searched"].items()}
        cultures = saving.restore_fits(record, model.periods)
        return cls(model, record.data, record.details["notes"], cultures, searched)
