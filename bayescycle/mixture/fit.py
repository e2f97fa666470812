"""The result of `EnvironmentMixture.fit`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.inference.priors import Prior
from bayescycle.mixture import tables
from bayescycle.mixture.covariates import Coding
from bayescycle.mixture.finding import Finding, cautions, describe
from bayescycle.mixture.hypotheses.fit_tests import FitTests
from bayescycle.mixture.information import sandwich
from bayescycle.mixture.intervals import curve_bands, summary_table
from bayescycle.mixture.likelihood import Expectation, Likelihood
from bayescycle.mixture.observations import Observations, Preparation
from bayescycle.mixture.plotting import FitPlots
from bayescycle.mixture.priors import weak_priors
from bayescycle.mixture.sample_noise import SampleNoise
from bayescycle.mixture.selection import Reason
from bayescycle.mixture.separation import separated, spacings
from bayescycle.mixture.structure import Parameters, Structure
from bayescycle.storage.record import Record, Variable, arguments

if TYPE_CHECKING:
    from bayescycle.mixture.model import EnvironmentMixture
    from bayescycle.mixture.posterior import MixturePosterior

_FEWEST_GENES = 2
_LEAST_GAP = 0.1
# The dimensions of each of the parameters in a saved file.
_SAVED = {
    "logits": ("cluster",),
    "coefficients": ("cluster", "basis"),
    "shapes": ("cluster", "environment", "shape_parameter"),
    "effects": ("covariate", "effect_basis"),
    "covariance": ("covariance_parameter",),
}


@dataclass(frozen=True, eq=False, repr=False)
class MixtureFit(FitTests, FitPlots):
    """A fitted mixture. Clusters are numbered from 1, the largest.

    Attributes
    ----------
    model : EnvironmentMixture
        The specification, as it was given.
    data : TimeCourse
    selection : DataFrame
        A row for each model tried: `clusters`, `mean`, `covariance`, `noise`, `log_likelihood`,
        `parameters`, `bic`, `aic`, `icl`, `explained` (the share of the variance between genes),
        `purpose` ("groups", "check" or "cut") and `chosen`.
    structure : Structure
        The chosen `mean`, `covariance` and `tails`.
    converged : bool
    history : array
        The log-likelihood after each cycle of the final EM run.
    starts : DataFrame
        For each independent start, its `agreement` with the result, as an adjusted Rand index.
    """

    model: "EnvironmentMixture"
    data: TimeCourse
    outcome: tuple[str, Reason]
    selection: pd.DataFrame
    structure: Structure
    parameters: Parameters
    preparation: Preparation
    observations: Observations
    converged: bool
    history: np.ndarray
    starts: pd.DataFrame
    seed: int

    @cached_property
    def state(self) -> Expectation:
        """The E-step at the estimate, with the genes in the order of `observations`."""
        return Likelihood(self.structure, self.observations)(self.parameters)

    @cached_property
    def finding(self) -> Finding:
        """Whether the clusters are distinct groups or a cut through a continuum; print it."""
        return describe(*self.outcome, self._chosen, self._separated.sum(), self.model.criterion)

    @cached_property
    def genes(self) -> pd.DataFrame:
        """Every input gene, in input order.

        The columns are `gene`, `status`, `cluster`, `probability` (of that cluster), `misfit` (its
        distance from the cluster, over the median gene's) and `outlier` (it fits no cluster).
        """
        return self.place(self.data, self.state, self.state.probabilities)

    @cached_property
    def probabilities(self) -> pd.DataFrame:
        """Each gene's probability of each cluster."""
        columns = tables.cluster_index(self.parameters.clusters)
        return tables.by_gene(
            self.data, self.observations.rows, self.state.probabilities.T, columns
        )

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """The genes by samples on the scale of the curves: centred, scaled, less covariates."""
        state, missing = self.state, self.observations.missing
        values = np.where(missing, np.nan, state.values)
        if self.structure.centred:
            # A gene with gaps is levelled against its cluster, on the samples that it has.
            values -= np.nanmean(values - state.means[state.labels], axis=1, keepdims=True)
        columns = pd.Index(self.data.samples, name="sample")
        return tables.by_gene(self.data, self.observations.rows, values, columns)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row for each cluster.

        The columns are `cluster`, `proportion`, `se`, `genes` (the number assigned), `certainty`
        (their mean probability), `separated` (a dip in density lies between it and every other
        cluster), `collapsed` (it is nearly empty, or repeats a larger one) and `sample_sd`.
        """
        state, count = self.state, self.parameters.clusters
        shares = self.parameters.proportions
        slopes = np.diag(shares) - np.outer(shares, shares)
        variances = np.diag(slopes @ self.parameter_covariance[:count, :count] @ slopes)
        return pd.DataFrame(
            {
                "cluster": tables.cluster_index(count),
                "proportion": shares,
                "se": np.sqrt(variances.clip(0)),
                **tables.assignments(state.probabilities),
                "separated": self._separated,
                "collapsed": self._collapsed,
                "sample_sd": self.sample_noise.excess(np.arange(count)[:, None])[:, 0, 0],
            }
        )

    @cached_property
    def curves(self) -> pd.DataFrame:
        """The curves at the sampled times, with 95% bands: see `curves_at`."""
        return self.curves_at()

    def curves_at(self, times: np.ndarray | int | None = None, level: float = 0.95) -> pd.DataFrame:
        """Return `cluster`, `environment`, `time`, `estimate`, `lower`, `upper` and `se`.

        Bands are pointwise. They include sample-level noise, except under `paper()`.

        Parameters
        ----------
        times : array or int, optional
            Times, or about how many to spread over each environment. By default, those sampled.
        level : float
        """
        return curve_bands(self, tables.curve_points(self.structure.design, times), level)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return `estimate`, `se`, `lower` and `upper` for proportions, shapes, effects and noise.

        Standard errors are the sandwich's, with genes as the units. They are empty for a
        covariance that was held at its estimate: a kernel, or one with over 60 parameters.
        """
        return summary_table(self, level)

    def predict(self, data: TimeCourse, covariates: pd.DataFrame | None = None) -> pd.DataFrame:
        """Place new genes, measured in the same samples. The columns are those of `genes`."""
        own, unit = self.data, self.data.time_unit or ""
        same = len(data.times) == len(own.times) and np.allclose(data.times, own.times)
        if not (same and np.array_equal(data.environments, own.environments)):
            raise InputError(
                f"New genes need the design of the fit: {len(own.times)} samples of "
                f"{', '.join(own.environment_names)}, at times {np.unique(own.times)} {unit}. Got "
                f"{len(data.times)} of {', '.join(data.environment_names)}, at "
                f"{np.unique(data.times)}. Samples that a gene lacks can be given as missing."
            )
        observations = self.preparation.apply(data, covariates)
        state = Likelihood(self.structure, observations)(self.parameters)
        return self.place(data, state, state.probabilities)

    def place(
        self, data: TimeCourse, state: Expectation, probabilities: np.ndarray
    ) -> pd.DataFrame:
        """Return the table of genes for these probabilities."""
        return tables.gene_table(data, state, probabilities, tables.typical_distance(self.state))

    def simulate(
        self, seed: int | np.random.Generator = 0, parameters: Parameters | None = None
    ) -> Observations:
        """Draw as many genes from the model, with the same gaps and covariates, as it sees them."""
        rng, structure, like = np.random.default_rng(seed), self.structure, self.observations
        parameters = parameters or self.parameters
        matrix = structure.covariance.matrix(np, parameters.covariance, structure.design)
        means = structure.means(np, parameters.coefficients, parameters.shapes)
        values = structure.draw(rng, parameters.proportions, means, matrix, len(like))
        values += like.covariates @ parameters.effects @ structure.effect_basis
        return Observations(values, like.missing, like.covariates, like.rows)

    def build(self) -> Any:
        """Return the chosen mixture as a `pymc.Model`, whose initial point is this fit."""
        from bayescycle.mixture.graph import build_model

        return build_model(self)

    def sample(
        self,
        *,
        draws: int = 1000,
        tune: int = 150,
        chains: int = 4,
        target_accept: float | None = None,
        seed: int = 0,
    ) -> "MixturePosterior":
        """Sample the posterior of the chosen mixture by NUTS, starting near its mode.

        By default `target_accept` is 0.8, and chains that diverge are run again at 0.95.
        """
        from bayescycle.inference.sampling import Sampler
        from bayescycle.mixture.sampling import sample_posterior

        return sample_posterior(self, Sampler(draws, tune, chains, target_accept), seed)

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """The priors of `build` and `sample`, with the defaults scaled to the data."""
        return weak_priors(self.observations) | dict(self.model.priors)

    @cached_property
    def parameter_covariance(self) -> np.ndarray:
        """The sandwich covariance of `parameters.vector`, with genes as the units."""
        return sandwich(self.state.likelihood, self.parameters)

    @cached_property
    def sample_noise(self) -> SampleNoise:
        """The noise that the genes of each cluster share within a sample."""
        return SampleNoise.of(self.state)

    @property
    def log_likelihood(self) -> float:
        """The maximised log-likelihood."""
        return float(self._chosen["log_likelihood"])

    @property
    def parameter_count(self) -> int:
        """The number of parameters that the data can determine."""
        return int(self._chosen["parameters"])

    @property
    def aic(self) -> float:
        """Akaike's criterion."""
        return float(self._chosen["aic"])

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with the number of genes as the sample size."""
        return float(self._chosen["bic"])

    @property
    def icl(self) -> float:
        """BIC, plus a penalty for genes whose cluster is uncertain."""
        return float(self._chosen["icl"])

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two results only if their likelihoods are of the same numbers."""
        analysed = self.data.take(self.observations.rows).fingerprint()
        return f"mixture {analysed} level={self.model.level} scale={self.model.scale}"

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know before trusting the result, in plain sentences."""
        return cautions(self, self._collapsed)

    def save(self, path: str | Path) -> None:
        """Write the result as netCDF, for `bayescycle.load`."""
        from bayescycle.storage import netcdf

        netcdf.write(self.to_record(), path)

    def to_record(self) -> Record:
        """Return what `save` writes."""
        parameters, coding = self.parameters, self.preparation.coding
        covariates = np.full((len(self.data.genes), len(coding.centres)), np.nan)
        covariates[self.observations.rows] = self.observations.covariates
        estimates = {
            **{name: Variable(dims, getattr(parameters, name)) for name, dims in _SAVED.items()},
            "covariates": Variable(("gene", "covariate"), covariates),
            "covariate_centres": Variable(("covariate",), coding.centres),
            "covariate_scales": Variable(("covariate",), coding.scales),
            "history": Variable(("cycle",), self.history),
            "agreement": Variable(("independent_start",), self.starts["agreement"].to_numpy()),
        }
        for name, column in self.selection.items():
            estimates[f"selection/{name}"] = Variable(("candidate",), column.to_numpy())
        details = {
            "mean": self.structure.mean,
            "covariance": self.structure.covariance,
            "noise": self.structure.tails,
            "finding": self.outcome[0],
            "reason": self.outcome[1].name.lower(),
            "variance_floor": self.preparation.floor,
            "covariate_levels": coding.columns,
            "converged": self.converged,
            "seed": self.seed,
        }
        return Record("mixture_fit", arguments(self.model), self.data, estimates, details)

    @classmethod
    def from_record(cls, model: "EnvironmentMixture", record: Record) -> Self:
        """Undo `to_record`."""
        details, centred = record.details, model.level == "remove"
        saved = {name: variable.values for name, variable in record.estimates.items()}
        coding = Coding(
            details["covariate_levels"], saved["covariate_centres"], saved["covariate_scales"]
        )
        preparation = Preparation(centred, details["variance_floor"], coding)
        families = details["mean"], details["covariance"], details["noise"]
        agreement = saved["agreement"]
        return cls(
            model=model,
            data=record.data,
            outcome=(details["finding"], Reason[details["reason"].upper()]),
            selection=pd.DataFrame(record.group("selection")),
            structure=Structure(record.data.sample_table, *families, centred),
            parameters=Parameters(**{name: saved[name] for name in _SAVED}),
            preparation=preparation,
            observations=preparation.apply_coded(record.data, saved["covariates"]),
            converged=details["converged"],
            history=saved["history"],
            starts=pd.DataFrame({"start": 1 + np.arange(len(agreement)), "agreement": agreement}),
            seed=details["seed"],
        )

    def __repr__(self) -> str:
        chosen = self._chosen
        head = (
            f"MixtureFit of {len(self.observations):,} genes: clusters {chosen['clusters']}, mean "
            f"{chosen['mean']}, covariance {chosen['covariance']}, noise {chosen['noise']}"
        )
        return "\n".join([head, str(self.finding), *self.notes])

    @property
    def _chosen(self) -> pd.Series:
        return self.selection[self.selection["chosen"]].iloc[0]

    @cached_property
    def _separated(self) -> np.ndarray:
        return separated(self.state)

    @cached_property
    def _collapsed(self) -> np.ndarray:
        repeats = spacings(self.state) < _LEAST_GAP
        return (self.state.counts < _FEWEST_GENES) | np.tril(repeats, -1).any(axis=1)
