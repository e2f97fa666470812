"""The result of `EnvironmentMixture.fit`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count
from bayescycle.errors import InputError
from bayescycle.inference.fdr import check_fdr
from bayescycle.inference.priors import Prior
from bayescycle.inference.wald import check_level
from bayescycle.mixture import plotting, saving, tables
from bayescycle.mixture.bayes.anchors import Anchors
from bayescycle.mixture.bayes.priors import all_priors
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.likelihood import Likelihood
from bayescycle.mixture.estimation.observations import Observations, Preparation
from bayescycle.mixture.estimation.preparing import with_samples_of
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.estimation.structure import Parameters, Structure
from bayescycle.mixture.finding import Finding, collapsed, describe, write_notes
from bayescycle.mixture.hypotheses.differences import difference_table
from bayescycle.mixture.hypotheses.errors import ErrorSources
from bayescycle.mixture.hypotheses.frequentist import CurveTests, confidence_band
from bayescycle.mixture.hypotheses.null_hypotheses import (
    NullHypotheses,
    Pairs,
    all_hypotheses,
    cluster_hypotheses,
    environment_hypotheses,
)
from bayescycle.mixture.hypotheses.patterns import count_patterns
from bayescycle.mixture.posterior import MixturePosterior
from bayescycle.mixture.result import MixtureResult, PointFit, Specification
from bayescycle.mixture.selection.choice import Reason
from bayescycle.mixture.selection.separation import separated
from bayescycle.mixture.selection.stability import stability
from bayescycle.plots.display import notebook_html
from bayescycle.storage.record import Record, Variable, arguments

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class MixtureFit(MixtureResult):
    """A fitted mixture. Clusters are numbered from 1, the largest.

    Attributes
    ----------
    model : EnvironmentMixture
        The specification, as it was given.
    data : TimeCourse
        Without any failed libraries.
    selection : DataFrame
        A row for each model tried: `clusters`, `mean`, `covariance`, `noise`, `log_likelihood`,
        `parameters`, `bic`, `aic`, `icl`, `explained` (the share of the variance between genes),
        `purpose` ("groups" or "cut") and `chosen`; and `spread`, if any had spreads of their own.
    structure : Structure
        The chosen `mean`, `covariance` and `tails`.
    converged : bool
    history : array
        The log-likelihood after each cycle of the final EM run.
    starts : DataFrame
        For each independent start, its `agreement` with the result, as an adjusted Rand index.
    """

    model: Specification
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
    def estimate(self) -> PointEstimate:
        """The fitted numbers, from which the tables, tests and draws are made."""
        coding = self.preparation.coding
        return PointEstimate(self.structure, self.parameters, self.observations, coding)

    @cached_property
    def finding(self) -> Finding:
        """Whether the clusters are distinct groups or a cut through a continuum; print it."""
        return describe(*self.outcome, self._chosen, self._separated.sum(), self.model.criterion)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """The genes by samples on the scale of the curves: less baselines and nuisance terms."""
        e_step, missing = self.estimate.e_step, np.isnan(self.data.values[self.observations.rows])
        values = np.where(missing, np.nan, e_step.values)
        if self.structure.layout.relative_to == "mean":
            # A gene with gaps is levelled against its cluster, on the samples that it has.
            values -= np.nanmean(values - e_step.means[e_step.labels], axis=1, keepdims=True)
        columns = pd.Index(self.data.samples, name="sample")
        return tables.by_gene(self.data, self.observations.rows, values, columns)

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """A row for each cluster.

        The columns are `cluster`, `proportion`, `se`, `genes` (the number assigned), `certainty`
        (their mean probability), `separated` (a dip in density lies between it and every other
        cluster), `collapsed` (it is nearly empty, or repeats a larger one), `sample_sd` and,
        except under `paper()`, `stability`: from 0 to 1, how well it recurs between replicates, or
        between starts where there are none.
        """
        e_step = self.estimate.e_step
        table = tables.cluster_table(self.estimate, self._separated, collapsed(e_step))
        if self.model.procedure.adds_checks:
            table["stability"] = stability(e_step, self.seed)
        return table

    def curves_at(self, times: np.ndarray | int | None = None, level: float = 0.95) -> pd.DataFrame:
        """Return `cluster`, `environment`, `time`, `estimate`, `lower`, `upper` and `se`.

        Bands are pointwise. They include sample-level noise, except under `paper()`.

        Parameters
        ----------
        times : array or int, optional
            Times, or about how many to spread over each environment. By default, those sampled.
        level : float
        """
        points = tables.curve_points(self.structure.design, times)
        return tables.curve_bands(self.estimate, self._counted_noise, points, level)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Return `estimate`, `se`, `lower` and `upper` for proportions, shapes, effects and noise.

        Standard errors are the sandwich's, with genes as the units. They are empty for a
        covariance that was held at its estimate: a kernel, or one with over 60 parameters.
        """
        return tables.summary_table(self.estimate, level)

    def predict(self, data: TimeCourse, covariates: pd.DataFrame | None = None) -> pd.DataFrame:
        """Place new genes, measured in the same samples. The columns are those of `genes`."""
        data = with_samples_of(self.data, data)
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
        e_step = Likelihood(self.structure, observations)(self.parameters)
        typical = tables.typical_distance(self.estimate.e_step)
        return tables.gene_table(data, e_step, e_step.probabilities, typical)

    def test_environment(
        self,
        pairs: Pairs | None = None,
        *,
        response_only: bool = False,
        clusters: Sequence[int] | None = None,
        method: str | None = None,
        resamples: int = 199,
    ) -> pd.DataFrame:
        """Test whether each cluster has the same curve in every environment (test 10).

        Parameters
        ----------
        pairs : list of pairs of environments, or "all", optional
            By default each cluster gets one test, over all environments.
        response_only : bool
            Whether to let the curves differ by a constant. The rows' `test` is then "interaction".
        clusters : sequence of int, optional
            The clusters to test. By default, all.
        method : {"samples", "likelihood-ratio", "wald", "bootstrap"}, optional
            "samples" takes the sample as the unit of replication and allows for the clusters
            having come from the same data. The others count genes as replicates. The default is
            "samples", or under `paper()` the published "likelihood-ratio".
        resamples : int
            The number of simulated experiments for each hypothesis, for "bootstrap".

        Returns
        -------
        DataFrame
            A row for each hypothesis: `test`, `cluster`, `other_cluster`, `environment`,
            `other_environment`, `effect` (the root mean square difference between the curves),
            `statistic`, `p_value`, `q_value` (Benjamini–Hochberg, over this table), `method`, `df`
            and `note`. Where the design cannot support a test, `p_value` is empty and `note` says
            why.
        """
        return self._test(
            environment_hypotheses(self.estimate.e_step, pairs, clusters, response_only),
            method,
            resamples,
        )

    def test_same_curve(
        self,
        environment: str | None = None,
        *,
        clusters: Sequence[int] | None = None,
        method: str | None = None,
        resamples: int = 199,
    ) -> pd.DataFrame:
        """Test whether each pair of clusters has the same curve in an environment (test 9).

        Where genes' levels are removed, the curves may differ by a constant.

        Parameters
        ----------
        environment : str, optional
            By default, each in turn.
        clusters, method, resamples
            As for `test_environment`, which also describes the table.
        """
        hypotheses = cluster_hypotheses(self.estimate.e_step, None, environment, clusters)
        return self._test(hypotheses, method, resamples)

    def test_related_curve(
        self,
        environment: str | None = None,
        *,
        relation: str = "linear",
        clusters: Sequence[int] | None = None,
        method: str | None = None,
        resamples: int = 199,
    ) -> pd.DataFrame:
        """Test whether the curves of each pair of clusters are linearly related (test 11).

        Parameters
        ----------
        environment : str, optional
            By default, each in turn.
        relation : {"linear", "shift", "multiple"}
            The null hypothesis: μ′ = a + bμ, μ′ = a + μ, or μ′ = bμ.
        clusters, method, resamples
            As for `test_environment`, which also describes the table.
        """
        hypotheses = cluster_hypotheses(self.estimate.e_step, relation, environment, clusters)
        return self._test(hypotheses, method, resamples)

    def all_tests(
        self, method: str | None = None, resamples: int = 199, relation: str = "linear"
    ) -> pd.DataFrame:
        """Return all three tests in one table, with the columns of `test_environment`.

        With three or more environments, test (10) comes both overall and for every pair. Except
        under `paper()`, it comes again for the response alone, as "interaction".
        """
        families = all_hypotheses(self.estimate.e_step, relation, self.model.procedure.adds_checks)
        return pd.concat([self._test(n, method, resamples) for n in families], ignore_index=True)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The table of `all_tests`, by the default method."""
        return self.all_tests()

    def patterns(self, fdr: float = 0.05, tests: pd.DataFrame | None = None) -> pd.DataFrame:
        """Count the curves that test (9) can tell apart in each environment.

        Parameters
        ----------
        fdr : float
            The q-value up to which two clusters are told apart.
        tests : DataFrame, optional
            From `all_tests` or `test_same_curve`, to use another method than the default.

        Returns
        -------
        DataFrame
            `environment`, `patterns`, `groups` (such as "1, 2+4, 3") and `note`. The count is empty
            where the design cannot support the test.
        """
        check_fdr(fdr)
        tests = self.test_same_curve() if tests is None else tests
        names, clusters = self.structure.design.names, self.parameters.clusters
        return count_patterns(tests[tests["test"] == "same_curve"], names, clusters, fdr)

    def differences(
        self, pairs: Pairs = "all", times: np.ndarray | int | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Return each cluster's curve in `other_environment` less that in `environment`.

        Bands are pointwise. They include sample-level noise, except under `paper()`.

        Parameters
        ----------
        pairs : list of pairs of environments, or "all"
        times : array or int, optional
            Times, or about how many to spread over the range that both environments cover. By
            default, those at which they are compared.
        level : float

        Returns
        -------
        DataFrame
            `cluster`, `environment`, `other_environment`, `time`, `estimate`, `lower` and `upper`.
        """
        check_level(level)
        band = partial(confidence_band, ErrorSources(self.estimate, self._counted_noise), level)
        return difference_table(
            environment_hypotheses(self.estimate.e_step, pairs, None), times, band
        )

    def simulate(
        self, seed: int | np.random.Generator = 0, parameters: Parameters | None = None
    ) -> Observations:
        """Simulate as many genes, with the same gaps and covariates, on the scale of the curves."""
        return self.estimate.simulate(np.random.default_rng(seed), parameters or self.parameters)

    def build(self) -> Any:
        """Return the chosen mixture as a `pymc.Model`, whose initial point is this fit."""
        from bayescycle.mixture.bayes.graph import build_model

        return build_model(
            self.estimate, self.data, self.priors, self._counted_noise, self._anchors
        )

    def sample(
        self,
        *,
        draws: int = 1000,
        tune: int = 150,
        chains: int = 4,
        target_accept: float | None = None,
        backend: str = "numba",
        seed: int = 0,
    ) -> MixturePosterior[Self]:
        """Sample the posterior of the chosen mixture by NUTS, starting near its mode.

        By default `target_accept` is 0.8, and chains that diverge are run again at 0.95.
        """
        from bayescycle.inference.sampling.sampler import Sampler
        from bayescycle.mixture.bayes.sampling import Built, sample_posterior

        sampler = Sampler(draws, tune, chains, target_accept, backend)
        built = Built(self.build(), self.estimate, self.data, self._anchors)
        return MixturePosterior(self, *sample_posterior(built, sampler, seed), seed)

    def from_trace(self, idata: Any) -> MixturePosterior[Self]:
        """Return the posterior that your own draws of `build()`, or of an extension, amount to."""
        from bayescycle.mixture.bayes.sampling import Built, adopt_trace

        built = Built(self.build(), self.estimate, self.data, self._anchors)
        return MixturePosterior(self, *adopt_trace(built, idata), 0)

    def sample_prior(self, *, draws: int = 100, seed: int = 0) -> Any:
        """Draw parameters from the priors, and genes from them, for a prior predictive check."""
        from bayescycle.mixture.bayes.sampling import sample_prior

        return sample_prior(self.build(), draws, seed)

    @property
    def families(self) -> str:
        """The chosen model in a few words, for `compare`."""
        chosen = self.structure
        spreads = ["own spreads"] * (chosen.spread == "own")
        parts = [count(self.parameters.clusters, "cluster"), chosen.mean, chosen.covariance]
        return ", ".join(map(str, [*parts, chosen.tails, *spreads]))

    @property
    def is_cut(self) -> bool:
        """Whether the clusters cut a continuum at a set resolution, and were not chosen by fit."""
        return bool(self._chosen["purpose"] == "cut")

    @property
    def anchors(self) -> pd.Series:
        """The cluster of each gene that `build` and `sample` hold in place. `paper()` has none."""
        genes = pd.Index(self.data.genes[self.observations.rows[self._anchors.genes]], name="gene")
        return pd.Series(self._anchors.clusters + 1, genes, name="cluster")

    @cached_property
    def _anchors(self) -> Anchors:
        if not self.model.procedure.anchors_clusters or self.parameters.clusters == 1:
            return Anchors()
        return Anchors.surest(self.estimate.e_step.probabilities)

    @cached_property
    def priors(self) -> dict[str, Prior]:
        """The priors of `build` and `sample`, with the defaults scaled to the data."""
        return all_priors(self.observations, self.model.priors)

    @property
    def parameter_covariance(self) -> np.ndarray:
        """The sandwich covariance of `parameters.vector`, with genes as the units."""
        return self.estimate.covariance

    @property
    def sample_noise(self) -> SampleNoise:
        """The noise that the genes of each cluster share within a sample."""
        return self.estimate.sample_noise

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
    def notes(self) -> tuple[str, ...]:
        """What a reader should know before trusting the result, in plain sentences."""
        return write_notes(
            self.estimate,
            self.outcome[0],
            self.converged,
            self.starts["agreement"].max(),
            self._counted_noise,
        )

    def plot_selection(self, criterion: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a criterion over the number of clusters and the models (Wang et al.'s Fig. 2).

        `criterion` is "bic", "aic" or "icl"; by default, the model's own. The models are those of
        the search for distinct groups, and a ring marks the one that was chosen, if it is of them.
        """
        return plotting.plot_selection(self.selection, criterion or self.model.criterion, ax)

    def plot_resolution(self, ax: "Axes | None" = None) -> "Axes":
        """Draw how much of the variation between genes each number of clusters explains."""
        return plotting.plot_resolution(self.selection, ax)

    def save(self, path: str | Path) -> None:
        """Write the result as netCDF, for `bayescycle.load`."""
        from bayescycle.storage import netcdf

        netcdf.write(self.to_record(), path)

    def to_record(self) -> Record:
        """Return what `save` writes."""
        estimates = saving.estimate_arrays(self.estimate, len(self.data.genes)) | {
            "history": Variable(("cycle",), self.history),
            "agreement": Variable(("independent_start",), self.starts["agreement"].to_numpy()),
        }
        for name, column in self.selection.items():
            estimates[f"selection/{name}"] = Variable(("candidate",), column.to_numpy())
        details = saving.estimate_details(self.structure, self.preparation) | {
            "finding": self.outcome[0],
            "reason": self.outcome[1].name.lower(),
            "converged": self.converged,
            "seed": self.seed,
        }
        return Record("mixture_fit", arguments(self.model), self.data, estimates, details)

    @classmethod
    def from_record(cls, model: Specification, record: Record) -> Self:
        """Undo `to_record`."""
        details, agreement = record.details, record.estimates["agreement"].values
        relative_to = model.relative_to if model.level == "remove" else None
        estimate, preparation = saving.restore_estimate(record, relative_to)
        return cls(
            model=model,
            data=record.data,
            outcome=(details["finding"], Reason[details["reason"].upper()]),
            selection=pd.DataFrame(record.group("selection")),
            structure=estimate.structure,
            parameters=estimate.parameters,
            preparation=preparation,
            observations=estimate.observations,
            converged=details["converged"],
            history=record.estimates["history"].values,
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

    def _repr_html_(self) -> str:
        title = f"Mixture of {count(len(self.observations), 'gene')}"
        return notebook_html(title, [str(self.finding), *self.notes], self.clusters)

    def _test(
        self, family: list[NullHypotheses], method: str | None, resamples: int
    ) -> pd.DataFrame:
        return self._curve_tests.table(
            family, method or self.model.procedure.test_method, resamples
        )

    @cached_property
    def _curve_tests(self) -> CurveTests:
        return CurveTests(self.estimate, self.seed)

    @property
    def _point(self) -> PointFit:
        return self

    @property
    def _memberships(self) -> np.ndarray:
        return self.estimate.e_step.probabilities

    @property
    def _chosen(self) -> pd.Series:
        return self.selection[self.selection["chosen"]].iloc[0]

    @cached_property
    def _separated(self) -> np.ndarray:
        return separated(self.estimate.e_step)
