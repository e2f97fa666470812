"""The result of `EnvironmentMixture.sample`."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayescycle.data.design import Design
from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.verdict import Verdict
from bayescycle.inference.wald import check_level
from bayescycle.mixture import tables
from bayescycle.mixture.fit import MixtureFit
from bayescycle.mixture.hypotheses.posterior_tests import PosteriorTests
from bayescycle.mixture.plotting import PosteriorPlots
from bayescycle.storage.record import Record, Variable, arguments

if TYPE_CHECKING:
    from bayescycle.mixture.model import EnvironmentMixture


@dataclass(frozen=True, eq=False, repr=False)
class MixturePosterior(PosteriorTests, PosteriorPlots):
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

    fit: MixtureFit
    idata: Any
    verdict: Verdict
    memberships: np.ndarray
    seed: int

    @property
    def model(self) -> "EnvironmentMixture":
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
    def genes(self) -> pd.DataFrame:
        """The table of `MixtureFit.genes`, from probabilities averaged over the posterior."""
        return self.fit.place(self.fit.data, self.fit.state, self.memberships)

    @cached_property
    def probabilities(self) -> pd.DataFrame:
        """Each gene's posterior probability of each cluster."""
        fit, columns = self.fit, tables.cluster_index(len(self.memberships))
        return tables.by_gene(fit.data, fit.observations.rows, self.memberships.T, columns)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """The table of `MixtureFit.clusters`, with posterior means and SDs of the proportions."""
        shares = self.summary().iloc[: len(self.memberships)]
        return self.fit.clusters.assign(
            proportion=shares["estimate"].to_numpy(),
            se=shares["se"].to_numpy(),
            **tables.assignments(self.memberships),
        )

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The curves at the sampled times, with 95% credible bands: see `curves_at`."""
        return self.curves_at()

    def curves_at(self, times: np.ndarray | int | None = None, level: float = 0.95) -> pd.DataFrame:
        """Return the table of `MixtureFit.curves_at`, with equal-tailed credible bands."""
        points = tables.curve_points(self.fit.structure.design, times)
        columns = _describe(self.curve_draws(points), level)
        columns["estimate"] = self.curve_draws(points, sample_noise=False).mean(axis=0)
        return tables.curve_table(
            points, **{k: columns[k] for k in ("estimate", "lower", "upper", "se")}
        )

    def curve_draws(self, points: Design, sample_noise: bool = True) -> np.ndarray:
        """Return the curves as (draws, clusters, points).

        The likelihood takes the samples as given. Their own noise is added to each draw, unless
        `sample_noise` is False or the model is the published one.
        """
        return curve_draws(self.fit, self.idata, points, self.seed if sample_noise else None)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return the rows of `MixtureFit.summary`: posterior mean, SD and equal-tailed interval."""
        values = self.idata.posterior["summary_value"]
        columns = _describe(values.to_numpy().reshape(-1, values.shape[-1]), level)
        return pd.DataFrame(columns, pd.Index(values["parameter"].to_numpy(), name="parameter"))

    @property
    def fingerprint(self) -> str:
        """Equal for two results only if their likelihoods are of the same numbers."""
        return self.fit.fingerprint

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
    def from_record(cls, model: "EnvironmentMixture", record: Record) -> Self:
        """Rebuild a posterior from what `save` wrote."""
        fit, details = MixtureFit.from_record(model, record), record.details
        memberships = record.estimates["memberships"].values[:, fit.observations.rows]
        verdict = Verdict(**details["verdict"])
        return cls(fit, record.idata, verdict, memberships, details["sampler_seed"])

    def __repr__(self) -> str:
        return f"MixturePosterior for this {self.fit!r}\n{self.verdict}"


def curve_draws(fit: MixtureFit, idata: Any, points: Design, seed: int | None) -> np.ndarray:
    """Return the curves as (draws, clusters, points); given a seed, with sample-level noise."""
    posterior = idata.posterior
    coefficients = np.concatenate(posterior["coefficient"].to_numpy())
    if "shape" in posterior.data_vars:
        shapes = np.concatenate(posterior["shape"].to_numpy())
        parts = np.array_split(np.arange(len(shapes)), 1 + len(shapes) // 50)
        curves = np.vstack(
            [fit.structure.curves(coefficients[p], shapes[p], points) for p in parts]
        )
    else:
        curves = coefficients @ fit.structure.basis_at(fit.parameters.shapes[0], points).T
    if seed is None or fit.model.published:
        return curves
    noise = fit.sample_noise
    return curves + noise.draws(noise.loadings(points), len(curves), np.random.default_rng(seed))


def _describe(draws: np.ndarray, level: float) -> dict[str, np.ndarray]:
    check_level(level)
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return {"estimate": draws.mean(axis=0), "se": draws.std(axis=0), "lower": lower, "upper": upper}
