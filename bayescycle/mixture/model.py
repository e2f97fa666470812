"""The specification of the mixture over environments."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescycle.curves.base import Curve
from bayescycle.curves.polynomial import Legendre
from bayescycle.data.design import Design
from bayescycle.data.timecourse import TimeCourse, checked_data
from bayescycle.errors import InputError
from bayescycle.inference.priors import Prior, describe_priors
from bayescycle.mixture.bayes.priors import DESCRIPTIONS, all_priors, check_priors
from bayescycle.mixture.estimation.layout import RELATIVE_TO, Layout
from bayescycle.mixture.estimation.mode import curvature, posterior_mode
from bayescycle.mixture.estimation.observations import Observations
from bayescycle.mixture.estimation.preparing import prepare
from bayescycle.mixture.fit import MixtureFit
from bayescycle.mixture.posterior import MixturePosterior
from bayescycle.mixture.procedure import DefaultProcedure, Procedure, PublishedProcedure
from bayescycle.mixture.selection.choice import Options, choose
from bayescycle.mixture.selection.search import CRITERIA, Search
from bayescycle.noise.base import Covariance
from bayescycle.noise.serial import AR1
from bayescycle.noise.tails import Gaussian, StudentT, Tails, parse_tails

MOST_CLUSTERS = 200
_MOST_STARTS = 1000


@dataclass(frozen=True, repr=False)
class EnvironmentMixture:
    """Clusters of genes, each with a curve in every environment (Wang et al. 2012).

    Gene i of cluster j is y_i ~ N(μ_j + Σ_c β_c x_ic, g_i s_j² Σ), or Student-t. Replicates give
    its noise g_i, and s_j is the cluster's spread. Levels, batches and subjects are projected out.
    Each of the first four arguments takes one value, a sequence of values to choose among, or None
    to choose from the data. Families may be given as text, such as ``"legendre:3,log"``.

    Parameters
    ----------
    clusters : int, sequence of int, or None
    mean : Curve, sequence of Curve, or None
    covariance : Covariance, sequence of Covariance, or None
    noise : Gaussian or StudentT, a sequence of them, or None
    spread : {"shared", "own"} or None
        Whether each cluster has its own s. By default the criterion decides, for distinct groups.
    relative_to : {"mean", "start", "reference"}
        Cluster each gene's change from its mean, from each environment's first time, or from its
        curve in the first environment, which `TimeCourse.with_reference` sets.
    scale : {"none", "shape"}
        Group by the shape and size of the response, or by its shape alone.
    level : {"remove", "keep"}
        Whether each gene's baseline is projected out of the likelihood.
    criterion : {"bic", "aic", "icl"}
        What ranks the candidates.
    starts : int
        The number of independent starts of the chosen model.
    priors : mapping of str to Prior
        Priors by name, for both `fit` and `sample`. For the rest, `fit` takes flat ones and
        `sample` the weak ones that printing the model shows.
    published : bool
        Whether to select, make bands and test as the paper does. `paper` sets it.
    """

    clusters: int | Sequence[int] | None = None
    mean: Curve | str | Sequence[Curve | str] | None = None
    covariance: Covariance | str | Sequence[Covariance | str] | None = None
    _: KW_ONLY
    noise: Tails | str | Sequence[Tails | str] | None = None
    spread: str | None = None
    relative_to: str = "mean"
    scale: str = "none"
    level: str = "remove"
    criterion: str = "bic"
    starts: int = 10
    priors: Mapping[str, Prior] = field(default_factory=dict)
    published: bool = False

    def __post_init__(self) -> None:
        for name, kind, parse, wanted in (
            ("clusters", Integral, None, "a whole number"),
            ("mean", Curve, Curve.parse, "a curve, such as Legendre(3)"),
            ("covariance", Covariance, Covariance.parse, "a covariance, such as AR1()"),
            ("noise", Gaussian | StudentT, parse_tails, "Gaussian() or StudentT(6)"),
        ):
            if (value := getattr(self, name)) is None:
                continue
            items = [parse(i) if parse and isinstance(i, str) else i for i in _several(value)]
            if not items or not all(isinstance(i, kind) and i is not True for i in items):
                raise InputError(f"Got {name}={value!r}; give {wanted}, a list of them, or None.")
            object.__setattr__(self, name, items[0] if len(items) == 1 else tuple(items))
        if not all(1 <= count <= MOST_CLUSTERS for count in _several(self.clusters)):
            raise InputError(f"Got clusters={self.clusters}; give from 1 to {MOST_CLUSTERS}.")
        choices = {"scale": ("none", "shape"), "level": ("remove", "keep"), "criterion": CRITERIA}
        choices["relative_to"] = RELATIVE_TO
        if self.spread is not None:
            choices["spread"] = ("shared", "own")
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise InputError(
                    f"Got {name}={getattr(self, name)!r}; give {' or '.join(allowed)}."
                )
        if not (isinstance(self.starts, Integral) and 1 <= self.starts <= _MOST_STARTS):
            raise InputError(f"Got starts={self.starts!r}; give from 1 to {_MOST_STARTS}.")
        if self.scale == "shape" and self.level == "keep":
            raise InputError(
                "Grouping by shape alone removes each gene's level, which the published model and "
                "level='keep' retain. Choose one or the other."
            )
        if self.relative_to != "mean" and self.level == "keep":
            raise InputError(
                f"Clustering relative to the {self.relative_to} removes each gene's level, which "
                "the published model and level='keep' retain. Choose one or the other."
            )
        check_priors(self.priors)

    @property
    def procedure(self) -> Procedure:
        """How the mixture is chosen, and how its bands and tests are made."""
        return PublishedProcedure() if self.published else DefaultProcedure()

    @classmethod
    def paper(
        cls,
        clusters: int | Sequence[int] | None = None,
        order: int | Sequence[int] | None = None,
        **options: Any,
    ) -> Self:
        """Return the published model: Legendre curves, separable AR(1), normal noise, raw levels.

        Parameters
        ----------
        clusters : int, sequence of int, or None
            By default BIC chooses, from 1 to 20.
        order : int, sequence of int, or None
            Of the Legendre polynomials. By default 3, as the paper chose, if `clusters` is given;
            otherwise BIC chooses it too, from 1 to 5.
        **options
            Any other argument of the class, such as another of the paper's families.
        """
        orders = _several(order) or ((3,) if clusters is not None else range(1, 6))
        defaults: dict[str, Any] = {
            "mean": [Legendre(order) for order in orders],
            "covariance": AR1(),
            "noise": Gaussian(),
            "spread": "shared",
            "level": "keep",
            "published": True,
        }
        return cls(clusters, **defaults | options)

    def fit(
        self,
        data: TimeCourse,
        covariates: pd.DataFrame | None = None,
        *,
        adjust: str | Iterable[str] | None = None,
        seed: int = 0,
    ) -> MixtureFit:
        """Choose what was left open, and fit by EM.

        Parameters
        ----------
        data : TimeCourse
        covariates : DataFrame, optional
            A row for each gene, named by the index or by a column `gene`; numbers or categories.
            Where levels are removed, a covariate has an effect at each time in each environment.
        adjust : str or iterable of str, optional
            Columns of the sample sheet to allow for, or "none". By default, those that name a batch
            or a subject. Failed libraries are left out. `paper()` does neither by default.
        seed : int
            For the starts.
        """
        data, adjustment = self.procedure.screen(checked_data(data).adjusted_for(adjust))
        relative_to = self.relative_to if self.level == "remove" else None
        preparation, observations = prepare(
            data,
            covariates,
            Layout.of(data.sample_table, relative_to, adjustment),
            by_shape=self.scale == "shape",
            use_replicates=self.procedure.uses_replicates,
        )
        options = self._options(observations, data.sample_table)
        search = Search(observations, preparation.layout, self.criterion, self.starts, seed)
        choice = choose(search, options)
        trial, optimum, starts = search.finish(choice.trial, choice.free_spreads)
        e_step = optimum.e_step
        parameters = e_step.parameters
        if self.priors:
            hessian = curvature(
                e_step.likelihood, parameters, all_priors(observations, self.priors)
            )
            parameters = posterior_mode(e_step.likelihood, parameters, self.priors, hessian)
        return MixtureFit(
            model=self,
            data=data,
            outcome=(choice.kind, choice.reason),
            selection=search.table(trial),
            structure=e_step.likelihood.structure,
            parameters=parameters.take(np.argsort(-parameters.logits, kind="stable")),
            preparation=preparation,
            observations=observations,
            converged=optimum.converged,
            history=optimum.history,
            starts=starts,
            seed=seed,
        )

    def build(
        self,
        data: TimeCourse,
        covariates: pd.DataFrame | None = None,
        *,
        adjust: str | Iterable[str] | None = None,
        seed: int = 0,
    ) -> Any:
        """Return a plain `pymc.Model` of the mixture that `fit` chooses, starting at that fit."""
        return self.fit(data, covariates, adjust=adjust, seed=seed).build()

    def sample(
        self,
        data: TimeCourse,
        covariates: pd.DataFrame | None = None,
        *,
        adjust: str | Iterable[str] | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> MixturePosterior[MixtureFit]:
        """Sample the posterior of the mixture that `fit` chooses.

        The `settings` are those of `MixtureFit.sample`: `draws`, `tune`, `chains`,
        `target_accept` and `backend`. To sample a fit that is already at hand, call that.
        """
        return self.fit(data, covariates, adjust=adjust, seed=seed).sample(seed=seed, **settings)

    def from_trace(
        self,
        data: TimeCourse,
        idata: Any,
        covariates: pd.DataFrame | None = None,
        *,
        adjust: str | Iterable[str] | None = None,
        seed: int = 0,
    ) -> MixturePosterior[MixtureFit]:
        """Turn your own draws of `build`, extended or not, into a posterior with its tables.

        Give the arguments that you gave `build`. With the fit at hand, call its `from_trace`.
        """
        return self.fit(data, covariates, adjust=adjust, seed=seed).from_trace(idata)

    def __repr__(self) -> str:
        lines = [self.procedure.title]
        for name in ("clusters", "mean", "covariance", "noise", "scale", "level", "criterion"):
            value = "; ".join(map(str, _several(getattr(self, name)))) or "chosen from the data"
            lines.append(f"  {name:<11} {value}")
        if self.spread != "shared":
            lines.insert(5, f"  spread      {self.spread or 'chosen from the data'}")
        if self.relative_to != "mean":
            lines.append(f"  relative_to {self.relative_to}")
        described = DESCRIPTIONS | dict(self.priors)
        if self.spread == "shared":
            del described["spread"]
        applies = f"; fit uses only {', '.join(self.priors)}" if self.priors else "; fit uses none"
        priors = describe_priors(described)
        return "\n".join([*lines, f"Priors for sample{applies}", priors])

    def _options(self, observations: Observations, design: Design) -> Options:
        """Return what the search may try, having checked that the genes can support it."""
        asked = sorted(set(_several(self.clusters)))
        distinct = observations.distinct_profiles()
        counts = tuple(int(count) for count in asked if count < distinct)
        if distinct < 2 or (asked and not counts):
            raise InputError(
                f"Cannot fit {min(asked, default=1)} or more clusters to {len(observations)} "
                f"usable genes with {distinct} different profiles: there must be fewer clusters "
                "than profiles. Ask for fewer, or give more genes."
            )
        spare = (len(observations) - min(counts, default=1)) * len(design)
        for covariance in _several(self.covariance):
            if (size := covariance.size(design)) > max(spare / 2, 2):
                raise InputError(
                    f"{len(observations)} genes are too few for the covariance {covariance}, which "
                    f"has {size} parameters here. Choose a simpler one, such as spherical."
                )
        means, covariances, tails = map(_several, (self.mean, self.covariance, self.noise))
        return Options(counts, means, covariances, tails, _several(self.spread), self.procedure)


def _several(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
