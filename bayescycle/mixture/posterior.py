"""The result of `EnvironmentMixture.sample`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayescycle.data.design import Design
from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count
from bayescycle.inference.estimates import summarise_draws
from bayescycle.inference.verdict import Verdict
from bayescycle.inference.wald import check_level
from bayescycle.mixture import plotting, tables
from bayescycle.mixture.bayes import draws
from bayescycle.mixture.bayes.pointwise import draws_of_means
from bayescycle.mixture.bayes.predictive import posterior_check
from bayescycle.mixture.hypotheses.bayesian import credible_band, probability_table
from bayescycle.mixture.hypotheses.differences import difference_table
from bayescycle.mixture.hypotheses.null_hypotheses import (
    NullHypotheses,
    Pairs,
    all_hypotheses,
    cluster_hypotheses,
    environment_hypotheses,
)
from bayescycle.mixture.result import MixtureResult, PointFit, Specification
from bayescycle.plots.display import notebook_html
from bayescycle.plots.draws import plot_check
from bayescycle.plots.style import SomeAxes
from bayescycle.storage.record import Record, Variable, arguments

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class MixturePosterior[Fit: PointFit](MixtureResult):
    """Posterior draws of the mixture that `fit` chose, with its clusters numbered alike.

    Attributes
    ----------
    fit : MixtureFit
    idata : xarray.DataTree
        For any ArviZ function, and for PyMC's with `fit.build()`. Its `posterior` has the model's
        free variables, `curve` (cluster, environment, time; NaN where an environment lacks the
        time) and `summary_value` (the rows of `summary`). Its `log_likelihood` has one value for
        each gene; for a large genome, of evenly thinned draws.
    verdict : Verdict
    memberships : array, shape (clusters, genes)
        Averaged over the draws, with the genes in the order of `fit.observations`.
    misfits : tuple of str
        A warning for each predictive check that fails.
    """

    fit: Fit
    idata: Any
    verdict: Verdict
    memberships: np.ndarray
    misfits: tuple[str, ...]
    seed: int

    @property
    def model(self) -> Specification:
        """The specification, as it was given."""
        return self.fit.model

    @property
    def data(self) -> TimeCourse:
        """The data, as they were given."""
        return self.fit.data

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes of `fit`, then the `misfits`. The `verdict` covers the draws."""
        return self.fit.notes + self.misfits

    @property
    def families(self) -> str:
        """As `MixtureFit.families`."""
        return self.fit.families

    @property
    def is_cut(self) -> bool:
        """As `MixtureFit.is_cut`."""
        return self.fit.is_cut

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """The table of `MixtureFit.clusters`, with posterior means and SDs of the proportions."""
        shares = self.summary().iloc[: len(self.memberships)]
        return self.fit.clusters.assign(
            proportion=shares["estimate"].to_numpy(),
            se=shares["se"].to_numpy(),
            **tables.assignments(self.memberships),
        )

    def curves_at(self, times: np.ndarray | int | None = None, level: float = 0.95) -> pd.DataFrame:
        """Return the table of `MixtureFit.curves_at`, with equal-tailed credible bands."""
        points = tables.curve_points(self.fit.estimate.structure.design, times)
        columns = summarise_draws(self.curve_draws(points), level)
        if self._lacks_sample_effects:
            columns["estimate"] = self.curve_draws(points, sample_noise=False).mean(axis=0)
        return tables.curve_table(points, columns)

    def curve_draws(self, points: Design, sample_noise: bool = True) -> np.ndarray:
        """Return the curves as (draws, clusters, points).

        With `sample_noise` False they are those of these very samples, with their effects left in,
        and are only as uncertain as the genes make them. `paper()` has no sample effects.
        """
        estimate, posterior, noise = self.fit.estimate, self.idata.posterior, self._counted_noise
        curves = draws.curve_draws(estimate, posterior, points)
        if not sample_noise:
            return curves + draws.effect_draws(estimate, posterior, points)
        if noise is not None and self._lacks_sample_effects:
            rng = np.random.default_rng(self.seed)
            return curves + noise.draws(noise.loadings(points), len(curves), rng)
        return curves

    @property
    def _lacks_sample_effects(self) -> bool:
        """Files of format 1 hold draws without sample effects, and the seed that adds them."""
        return self._counted_noise is not None and "sample_shift" not in self.idata.posterior

    def predictive_check(self, level: float = 0.95, *, seed: int = 0) -> pd.DataFrame:
        """Compare features of the genes with those of genes simulated from the posterior.

        Each `statistic` is one of `spread` (the median gene's distance from its cluster), `tails`
        (the 99th percentile of that, over the median), `serial_correlation` and `main_axis` (the
        share of the residuals along their first principal axis). `observed` is its mean for the
        data, and `replicated`, `lower` and `upper` describe it for simulations. A `p_value` near 0
        or 1 means that the model misses the feature.
        """
        estimate, posterior = self.fit.estimate, self.idata.posterior
        drawn = draws_of_means(estimate, posterior, draws.parameter_draws(estimate, posterior))
        return posterior_check(estimate, drawn, level, seed)

    def plot_predictive_check(
        self, check: pd.DataFrame | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the table of `predictive_check`, which is computed unless it is given."""
        table = self.predictive_check() if check is None else check
        return plot_check(table.assign(environment=self.data.environment_names[0]), ax)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return the rows of `MixtureFit.summary`: posterior mean, SD and equal-tailed interval."""
        values = self.idata.posterior["summary_value"]
        columns = summarise_draws(values.to_numpy().reshape(-1, values.shape[-1]), level)
        return pd.DataFrame(columns, pd.Index(values["parameter"].to_numpy(), name="parameter"))

    def test_environment(
        self,
        pairs: Pairs | None = None,
        *,
        size: float,
        response_only: bool = False,
        clusters: Sequence[int] | None = None,
        sample_noise: bool = True,
    ) -> pd.DataFrame:
        """Return the probability that each cluster differs between environments by over `size`.

        Parameters
        ----------
        pairs : list of pairs of environments, or "all", optional
            By default each cluster gets one row, over all environments.
        size : float
            The smallest root mean square difference that matters, on the scale of the curves.
        response_only : bool
            Whether to let the curves differ by a constant.
        clusters : sequence of int, optional
        sample_noise : bool
            Whether to count the noise that genes share in a sample, which takes replicates.
            `paper()` never counts it.

        Returns
        -------
        DataFrame
            The hypothesis, as in `MixtureFit.test_environment`; `effect`, `lower` and `upper` (the
            median and 95% interval, under a prior that allows no difference); `probability`;
            `q_value` (the expected share of effects under `size`, down to this row in order of
            probability); `method` and `note`.
        """
        hypotheses = environment_hypotheses(self.fit.estimate.e_step, pairs, None, response_only)
        return self._test(hypotheses, size, sample_noise, clusters)

    def test_same_curve(
        self,
        environment: str | None = None,
        *,
        size: float,
        clusters: Sequence[int] | None = None,
        sample_noise: bool = True,
    ) -> pd.DataFrame:
        """Return the probability that two clusters' curves differ by over `size` (test 9).

        The arguments are those of `MixtureFit.test_same_curve` and `test_environment`.
        """
        hypotheses = cluster_hypotheses(self.fit.estimate.e_step, None, environment, None)
        return self._test(hypotheses, size, sample_noise, clusters)

    def test_related_curve(
        self,
        environment: str | None = None,
        *,
        size: float,
        relation: str = "linear",
        clusters: Sequence[int] | None = None,
        sample_noise: bool = True,
    ) -> pd.DataFrame:
        """Return the probability that two curves miss a linear relation by over `size` (test 11).

        The arguments are those of `MixtureFit.test_related_curve` and `test_environment`.
        """
        hypotheses = cluster_hypotheses(self.fit.estimate.e_step, relation, environment, None)
        return self._test(hypotheses, size, sample_noise, clusters)

    def all_tests(
        self, size: float, relation: str = "linear", sample_noise: bool = True
    ) -> pd.DataFrame:
        """Return the rows of `MixtureFit.all_tests`, with the columns of `test_environment`."""
        families = all_hypotheses(
            self.fit.estimate.e_step, relation, self.model.procedure.adds_checks
        )
        return pd.concat([self._test(n, size, sample_noise) for n in families], ignore_index=True)

    def differences(
        self, pairs: Pairs = "all", times: np.ndarray | int | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return the table of `MixtureFit.differences`, with equal-tailed credible bands."""
        check_level(level)
        band = partial(credible_band, self.curve_draws, level)
        return difference_table(
            environment_hypotheses(self.fit.estimate.e_step, pairs, None), times, band
        )

    def plot_draws(self, axes: SomeAxes = None) -> np.ndarray:
        """Draw the histograms and the chains of the proportions, in two panels."""
        return plotting.plot_proportion_draws(self.idata.posterior["proportion"].to_numpy(), axes)

    def save(self, path: str | Path) -> None:
        """Write the result as netCDF, for `bayescycle.load` and for ArviZ."""
        from bayescycle.storage import netcdf

        fit = self.fit.to_record()
        memberships = Variable(("cluster", "gene"), self.probabilities.to_numpy().T)
        record = replace(
            fit,
            kind="mixture_posterior",
            estimates=fit.estimates | {"memberships": memberships},
            details=fit.details
            | {
                "verdict": arguments(self.verdict),
                "sampler_seed": self.seed,
                "misfits": self.misfits,
            },
            idata=self.idata,
        )
        netcdf.write(record, path)

    @classmethod
    def from_record(cls, fit: Fit, record: Record) -> Self:
        """Rebuild a posterior from what `save` wrote, given the fit in the same record."""
        memberships = record.estimates["memberships"].values[:, fit.estimate.observations.rows]
        verdict = Verdict(**record.details["verdict"])
        misfits = tuple(record.details["misfits"])
        return cls(fit, record.idata, verdict, memberships, misfits, record.details["sampler_seed"])

    def __repr__(self) -> str:
        return "\n".join(
            [f"MixturePosterior for this {self.fit!r}", str(self.verdict), *self.misfits]
        )

    def _repr_html_(self) -> str:
        title = f"Mixture posterior of {count(len(self.fit.estimate.observations), 'gene')}"
        return notebook_html(title, [str(self.verdict), *self.notes], self.clusters)

    def _test(
        self,
        family: list[NullHypotheses],
        size: float,
        sample_noise: bool,
        clusters: Sequence[int] | None = None,
    ) -> pd.DataFrame:
        noise = self._counted_noise if sample_noise else None
        chosen = None if clusters is None else self._numbers(clusters)
        return probability_table(family, self.fit.estimate, self.curve_draws, size, noise, chosen)

    @property
    def _point(self) -> PointFit:
        return self.fit

    @property
    def _memberships(self) -> np.ndarray:
        return self.memberships
