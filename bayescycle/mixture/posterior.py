"""The result of `EnvironmentMixture.sample`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescycle.data.design import Design
from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count
from bayescycle.inference.estimates import summarise_draws
from bayescycle.inference.verdict import Verdict
from bayescycle.inference.wald import check_level
from bayescycle.mixture import plotting, tables
from bayescycle.mixture.bayes.draws import curve_draws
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
from bayescycle.plots.style import SomeAxes
from bayescycle.storage.record import Record, Variable, arguments


@dataclass(frozen=True, eq=False, repr=False)
class MixturePosterior[Fit: PointFit](MixtureResult):
    """Posterior draws of the mixture that `fit` chose, with its clusters numbered alike.

    Attributes
    ----------
    fit : MixtureFit
    idata : xarray.DataTree
        For any ArviZ function. Its `posterior` has the model's free variables, `curve` (cluster,
        environment, time; NaN where an environment lacks the time) and `summary_value` (the rows
        of `summary`). Its `log_likelihood` has one value for each gene; for a large genome, of
        evenly thinned draws.
    verdict : Verdict
    memberships : array, shape (clusters, genes)
        Averaged over the draws, with the genes in the order of `fit.observations`.
    """

    fit: Fit
    idata: Any
    verdict: Verdict
    memberships: np.ndarray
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
        """The notes of `fit`. The `verdict` covers the draws."""
        return self.fit.notes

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
        columns["estimate"] = self.curve_draws(points, sample_noise=False).mean(axis=0)
        return tables.curve_table(points, columns)

    def curve_draws(self, points: Design, sample_noise: bool = True) -> np.ndarray:
        """Return the curves as (draws, clusters, points).

        The likelihood takes the samples as given. Their own noise is added to each draw, unless
        `sample_noise` is False or the model is the published one.
        """
        noise = self._counted_noise if sample_noise else None
        return curve_draws(self.fit.estimate, self.idata, points, noise, self.seed)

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
        clusters : sequence of int, optional
        sample_noise : bool
            Whether to count the noise that genes share in a sample, which takes replicates.
            `paper()` never counts it.

        Returns
        -------
        DataFrame
            The hypothesis, as in `MixtureFit.test_environment`; `effect`, `lower` and `upper` (the
            posterior median and 95% interval); `probability`; `q_value` (the expected share of
            effects under `size`, down to this row in order of probability); `method` and `note`.
        """
        return self._test(
            environment_hypotheses(self.fit.estimate.e_step, pairs, clusters), size, sample_noise
        )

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
        hypotheses = cluster_hypotheses(self.fit.estimate.e_step, None, environment, clusters)
        return self._test(hypotheses, size, sample_noise)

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
        hypotheses = cluster_hypotheses(self.fit.estimate.e_step, relation, environment, clusters)
        return self._test(hypotheses, size, sample_noise)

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
            details=fit.details | {"verdict": arguments(self.verdict), "sampler_seed": self.seed},
            idata=self.idata,
        )
        netcdf.write(record, path)

    @classmethod
    def from_record(cls, fit: Fit, record: Record) -> Self:
        """Rebuild a posterior from what `save` wrote, given the fit in the same record."""
        memberships = record.estimates["memberships"].values[:, fit.estimate.observations.rows]
        verdict = Verdict(**record.details["verdict"])
        return cls(fit, record.idata, verdict, memberships, record.details["sampler_seed"])

    def __repr__(self) -> str:
        return f"MixturePosterior for this {self.fit!r}\n{self.verdict}"

    def _repr_html_(self) -> str:
        title = f"Mixture posterior of {count(len(self.fit.estimate.observations), 'gene')}"
        return notebook_html(title, [str(self.verdict), *self.fit.notes], self.clusters)

    def _test(self, family: list[NullHypotheses], size: float, sample_noise: bool) -> pd.DataFrame:
        noise = self._counted_noise if sample_noise else None
        return probability_table(family, self.curve_draws, size, noise)

    @property
    def _point(self) -> PointFit:
        return self.fit

    @property
    def _memberships(self) -> np.ndarray:
        return self.memberships
