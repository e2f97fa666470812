"""The random-periods model of Liu et al. (2004), as an immutable specification."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Literal, Self, cast, get_args

import numpy as np

from bayescycle.data.design import Design
from bayescycle.data.timecourse import TimeCourse, checked_data
from bayescycle.errors import InputError
from bayescycle.inference.predictive import misfits, prior_misfits
from bayescycle.inference.priors import Prior, check_overrides, describe_priors
from bayescycle.inference.sampling.diagnostics import warn_unless_converged
from bayescycle.inference.verdict import Verdict
from bayescycle.periods import rules, tables
from bayescycle.periods.bayes.layout import Layout
from bayescycle.periods.bayes.priors import (
    DEFAULT_PRIORS,
    check_prior,
    default_prior,
    narrow_to_prior,
    without_slow_waves,
)
from bayescycle.periods.bayes.starts import Start
from bayescycle.periods.estimation.baseline import Baseline, rough_period
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.cautions import cautions
from bayescycle.periods.estimation.culture_fit import CultureFit, LeastSquaresFit, ModeFit
from bayescycle.periods.estimation.observations import Observations
from bayescycle.periods.estimation.pooling import PooledFit
from bayescycle.periods.estimation.problem import Periods, Problem, determined
from bayescycle.periods.estimation.terms import Terms
from bayescycle.periods.estimation.ties import Tie, tied
from bayescycle.periods.estimation.trajectory import PERIOD, WAVES
from bayescycle.periods.estimation.variances import GeneVariances, Variances
from bayescycle.periods.fit import PeriodsFit
from bayescycle.periods.procedure import DEFAULT, PUBLISHED, Procedure
from bayescycle.periods.screening.evidence import Evidence
from bayescycle.periods.screening.markers import find_markers
from bayescycle.periods.screening.rhythm import settle_before_fit, settled_note
from bayescycle.periods.screening.usable import split_environments

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from bayescycle.periods.posterior import PeriodsPosterior

type Rhythm = Literal["auto", "released", "steady"]

# The printed model names these options only when they are used.
_QUIET_DEFAULTS = {"rhythm": "auto", "harmonics": 1, "same": ()}
# Whether the model has these terms depends on the data, so their priors are printed only if given.
_OF_DESIGN = ("baseline", "adjustment")
# A prior on one of these says that the user has a released culture in mind.
_OF_RELEASE = {"sigma", "slope", "correlation", "replicate_correlation"}
# These have no defaults of their own: the prior of the wave implies them.
_POLAR = ("amplitude", "phase")
_PRIOR_CHECK_DRAWS = 400


@dataclass(frozen=True)
class RandomPeriods:
    """The random-periods model: a + bt + K E[cos(2πt / (T exp(σZ)) + φ)], with Z ~ N(0, 1).

    Each environment gets its own period T, σ, curves and noise. Each gene's curve also allows for
    the batches, subjects and covariates of the sample sheet (see `TimeCourse.adjusted_for`) and,
    in a long series, for a baseline that bends.

    Parameters
    ----------
    periods : {"shared", "per_gene", "pooled"}
        One T and σ for all genes, one for each, or one for each drawn about the culture's.
    same : str or sequence of str
        "period", "sigma" or both: what all the environments have in common.
    rhythm : {"auto", "released", "steady"}
        A culture that is released at time 0 may fade and drift. A steady rhythm, such as an
        animal's daily one, has σ = 0, no slope and independent samples, whatever `attenuation` and
        `serial` say. "auto" takes one day of samples to be steady, with a period of a day unless
        the genes show another. Longer series are fitted as released, and screened as steady if
        they do not fade.
    harmonics : {1, 2}
        2 adds a wave of half the period, for peaks that are sharp or skewed.
    period_range : (float, float), optional
        Where to look for T, in the unit of the times; two equal values fix it. By default, from
        four samples a cycle (three, in short series) to the length of the experiment.
    attenuation : bool
        False fixes σ at 0.
    noise : {"gaussian", "student-t"}
    serial : bool
        Whether the noise is correlated along time, and between the replicates of a time.
    shared_noise : bool
        Whether the genes share noise: a common factor, with a loading for each gene, and a wobble
        of the culture's wave about the model's curve.
    priors : mapping of str to Prior
        Replacements for the default priors, by the names that printing the model shows.
    published : bool
        Set by `paper()`.

    Examples
    --------
    >>> model = RandomPeriods(priors={"period": Prior("Normal", mu=15, sigma=2)})
    >>> fit = model.fit(data.select(markers))  # doctest: +SKIP
    """

    periods: Periods = "shared"
    _: KW_ONLY
    rhythm: Rhythm = "auto"
    harmonics: int = 1
    same: tuple[str, ...] = ()
    period_range: tuple[float, float] | None = None
    attenuation: bool = True
    noise: Literal["gaussian", "student-t"] = "gaussian"
    serial: bool = True
    shared_noise: bool = True
    priors: Mapping[str, Prior] = field(default_factory=dict, hash=False)
    published: bool = False

    def __post_init__(self) -> None:
        choices = {
            "periods": get_args(Periods.__value__),
            "rhythm": get_args(Rhythm.__value__),
            "harmonics": (1, 2),
            "noise": ("gaussian", "student-t"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise InputError(
                    f"{name} must be one of {', '.join(map(str, allowed))}; got "
                    f"{getattr(self, name)!r}."
                )
        if self.published and (self.serial or self.shared_noise or self.noise != "gaussian"):
            raise InputError("The published model has independent Gaussian noise: use paper().")
        if self.published and (self.steady or self.harmonics > 1):
            raise InputError("The published model is of a released culture, with one harmonic.")
        self._check_same()
        if self.steady:
            object.__setattr__(self, "attenuation", False)
            object.__setattr__(self, "serial", False)
        if self.period_range is not None:
            ends = np.asarray(self.period_range)
            if ends.shape != (2,) or ends.dtype.kind not in "iuf" or not 0 < ends[0] <= ends[1]:
                raise InputError(
                    "The period range must be two positive numbers, low then high; got "
                    f"{self.period_range!r}."
                )
            object.__setattr__(self, "period_range", (float(ends[0]), float(ends[1])))
        object.__setattr__(self, "priors", dict(self.priors))
        check_overrides(self.priors, [*self._prior_names(), *_POLAR])
        for name, prior in self.priors.items():
            check_prior(name, prior)

    def _check_same(self) -> None:
        same = {self.same} if isinstance(self.same, str) else set(self.same)
        if not same <= {"period", "sigma"}:
            raise InputError(f'same must be "period", "sigma" or both; got {self.same!r}.')
        if same and (self.periods != "shared" or self.published):
            raise InputError(
                'Environments can have the same period or σ only with periods="shared", and not '
                "in the published model."
            )
        object.__setattr__(self, "same", tuple(sorted(same)))

    @classmethod
    def paper(
        cls,
        periods: Periods = "shared",
        *,
        period_range: tuple[float, float] | None = None,
        attenuation: bool = True,
        priors: Mapping[str, Prior] | None = None,
    ) -> Self:
        """Return the published method: least squares, Eq. 2 and the moving-block bootstrap.

        `fit` uses no priors. `sample` uses weak ones, with a noise variance for each gene.
        """
        return cls(
            periods,
            period_range=period_range,
            attenuation=attenuation,
            serial=False,
            shared_noise=False,
            priors=priors or {},
            published=True,
        )

    @property
    def steady(self) -> bool:
        """Whether the rhythm neither fades nor drifts."""
        return self.rhythm == "steady"

    @property
    def procedure(self) -> Procedure:
        """How this model is fitted, tested and screened: as published, or by the defaults."""
        return PUBLISHED if self.published else DEFAULT

    @property
    def families(self) -> str:
        """The model's choices in a few words."""
        periods = {"shared": "one period", "per_gene": "own periods", "pooled": "pooled periods"}
        words = {
            periods[self.periods]: True,
            f"same {' and '.join(self.same)}": self.same,
            "steady" if self.steady else "fading" if self.attenuation else "lasting": True,
            "2 harmonics": self.harmonics > 1,
            "AR(1)": self.serial,
            "common factor": self.shared_noise,
            "wobble": self.shared_noise and self.periods != "per_gene",
            "Gaussian" if self.noise == "gaussian" else "Student-t": True,
        }
        return ", ".join(word for word, holds in words.items() if holds)

    @property
    def prior_descriptions(self) -> dict[str, str]:
        """Each prior as text, by name. Some are of terms that only some designs have."""
        priors = {name: self.priors.get(name, DEFAULT_PRIORS[name]) for name in self._prior_names()}
        priors |= {name: self.priors[name] for name in _POLAR if name in self.priors}
        return {name: str(prior) for name, prior in priors.items()}

    def __repr__(self) -> str:
        options = [f.name for f in fields(self) if f.name != "priors"]
        options = [n for n in options if (n, getattr(self, n)) not in _QUIET_DEFAULTS.items()]
        heading = f"RandomPeriods({', '.join(f'{n}={getattr(self, n)!r}' for n in options)})"
        priors = {
            name: text
            for name, text in self.prior_descriptions.items()
            if name in self.priors or name not in _OF_DESIGN
        }
        title = (
            "Priors:"
            if self.procedure.fits_with_priors
            else "Priors for sample; fit is least squares:"
        )
        return f"{heading}\n{title}\n{describe_priors(priors)}"

    def _prior_names(self) -> list[str]:
        free_period = self.period_range is None or self.period_range[0] < self.period_range[1]
        pooled = self.periods == "pooled"
        wanted = {
            "period": free_period,
            "sigma": self.attenuation,
            "harmonic": self.harmonics > 1,
            "slope": not self.steady,
            **dict.fromkeys(_OF_DESIGN, self.procedure.extends_curves),
            "period_spread": pooled and free_period,
            "sigma_spread": pooled and self.attenuation,
            "correlation": self.serial,
            "replicate_correlation": self.serial,
            "factor": self.shared_noise,
            "loading": self.shared_noise,
            "wobble": self.shared_noise,
            "wave": "amplitude" not in self.priors,
            "wave_size": self.shared_noise and "amplitude" not in self.priors,
            "nu": self.noise == "student-t",
        }
        return [name for name in DEFAULT_PRIORS if wanted.get(name, True)]

    def settled(self, data: TimeCourse, *, markers: bool | None = None) -> Self:
        """Return the model that the design calls for: one day of samples is a steady rhythm.

        `markers` says whether the genes are known to cycle, as a short list is by default.
        """
        left_open = self.rhythm != "released" and self.periods == "shared"
        if not (left_open and self.procedure.chooses_rhythm) or self.priors.keys() & _OF_RELEASE:
            return self
        markers = len(checked_data(data).genes) <= rules.MAX_MARKERS if markers is None else markers
        periods = self.bounds(data.times).period if "period" in self.priors else self.period_range
        changes = settle_before_fit(data, periods, markers=markers)
        if "period" in self.priors:
            changes.pop("period_range", None)
        same = all(getattr(self, name) == value for name, value in changes.items())
        return self if same else replace(self, **changes)

    def fit(self, data: TimeCourse, *, seed: int = 0) -> PeriodsFit:
        """Return the mode of the posterior, found without starting values.

        Given more than 500 genes, a model with a shared period first finds markers among them, and
        one with a period for each gene fits each by least squares. The result's notes say so.
        The fit draws no random numbers, so `seed` does not change it.
        """
        if (settled := self.settled(data)) is not self:
            fit = settled.fit(data)
            return replace(fit, notes=(*fit.notes, settled_note(settled.period_range)))
        data, notes, searched = self._choose_genes(data)
        model, fit_culture = self, self.procedure.fit_culture
        if len(data.genes) > self.procedure.most_genes:
            plain = {"noise": "gaussian", "serial": False, "shared_noise": False, "priors": {}}
            model, fit_culture = replace(self, **plain), LeastSquaresFit.of  # type: ignore[arg-type]
            notes.append(
                f"With over {rules.MAX_MARKERS} genes, each was fitted on its own by least "
                "squares, without priors, and its intervals take its noise to be independent."
            )
        cultures = model._fit_cultures(model._problems(data), fit_culture)
        return PeriodsFit(model, data, (*notes, *_cautions(data, cultures)), cultures, searched)

    def _fit_cultures(
        self, problems: Sequence[Problem], fit_culture: Callable[[Problem], CultureFit]
    ) -> tuple[CultureFit, ...]:
        if same := tied(problems, self.same):
            return tuple(Tie.of(problems, same).fits)
        return tuple(map(PooledFit.of if self.periods == "pooled" else fit_culture, problems))

    def build(self, data: TimeCourse) -> "pm.Model":
        """Return the PyMC model that `sample` draws from, to inspect or extend.

        Any sampler starts at its mode. `mean` is each gene's curve at the data `times`, and
        `expression` is observed. With several environments, variables have that dimension too.
        """
        from bayescycle.periods.bayes.graph import build_model

        return build_model(self.settled(data)._for_sampling(data)[1])

    def sample(
        self,
        data: TimeCourse,
        *,
        draws: int | None = None,
        tune: int = 200,
        chains: int = 4,
        target_accept: float | None = None,
        backend: Literal["numba", "jax"] = "numba",
        seed: int = 0,
    ) -> "PeriodsPosterior":
        """Draw from the posterior of `build(data)` with nutpie, starting near the mode.

        The result's `verdict` says whether the draws can be trusted; a bad one is also a warning.
        Its `notes` name any predictive check that fails. By default `target_accept` is 0.8, and
        chains that diverge are run again at 0.95. Each chain has 1,000 `draws`. With a period for
        each gene it has 2,000, at 0.95 from the start, since a weak gene's σ has a long tail. A
        run that mixes too slowly is made again in better coordinates, and then for longer.
        """
        from bayescycle.inference.sampling.sampler import Sampler
        from bayescycle.periods.bayes.draws import sample_posterior

        if draws is None:
            draws = 2000 if self.periods == "per_gene" else 1000
        if target_accept is None and self.periods == "per_gene":
            target_accept = 0.95
        sampler, model = Sampler(draws, tune, chains, target_accept, backend), self.settled(data)
        data, layout, notes = model._for_sampling(data)
        return model._posterior(data, layout, notes, *sample_posterior(data, layout, sampler, seed))

    def from_trace(self, data: TimeCourse, idata: "xr.DataTree") -> "PeriodsPosterior":
        """Return your own draws of `build(data)`, extended or not, as a posterior like `sample`'s.

        If the draws hold `mean`, the pointwise likelihood and the predictive checks use it, with
        whatever you added to it. The tables and the curves are of this model's parameters.
        """
        from bayescycle.periods.bayes.draws import adopt_trace

        model = self.settled(data)
        data, layout, notes = model._for_sampling(data)
        return model._posterior(data, layout, notes, *adopt_trace(data, layout, idata))

    def _posterior(
        self,
        data: TimeCourse,
        layout: Layout,
        notes: list[str],
        idata: "xr.DataTree",
        verdict: Verdict,
    ) -> "PeriodsPosterior":
        from bayescycle.periods.bayes.predictive import FEATURES
        from bayescycle.periods.posterior import PeriodsPosterior

        warn_unless_converged(verdict)
        pivots = tuple(start.pivot for start in layout.starts)
        result = PeriodsPosterior(self, data, (), idata, verdict, tuple(layout.problems), pivots)
        # The default priors are scaled to the data, and so always cover them.
        if self.priors:
            notes = [*notes, *self._prior_draws(data, layout, _PRIOR_CHECK_DRAWS, 0)[1]]
        return replace(result, notes=(*notes, *misfits(result.predictive_check(), FEATURES)))

    def sample_prior(self, data: TimeCourse, *, draws: int = 500, seed: int = 0) -> "xr.DataTree":
        """Draw parameters from the priors, and data from them, for a prior predictive check.

        It warns if the priors all but rule out the level or the spread of the values.
        """
        tree, failures = self._prior_draws(*self.settled(data)._for_sampling(data)[:2], draws, seed)
        for failure in failures if draws >= _PRIOR_CHECK_DRAWS else ():
            warnings.warn(failure, stacklevel=2)
        return tree

    def _prior_draws(
        self, data: TimeCourse, layout: Layout, draws: int, seed: int
    ) -> tuple["xr.DataTree", tuple[str, ...]]:
        from bayescycle.periods.bayes.draws import sample_prior
        from bayescycle.periods.bayes.predictive import prior_checks

        tree = sample_prior(data, layout, draws, seed)
        checks = prior_checks(layout.problems, tree["prior_predictive/expression"].to_numpy()[0])
        return tree, prior_misfits(tables.by_environment(data, checks))

    def _for_sampling(self, data: TimeCourse) -> tuple[TimeCourse, Layout, list[str]]:
        data, notes, _ = self._choose_genes(data)
        if len(data.genes) > rules.MAX_MARKERS:
            raise InputError(
                f"This model can be sampled for at most {rules.MAX_MARKERS} genes; got "
                f"{len(data.genes):,}. Select the markers, or the genes that the screen calls."
            )
        problems = self._problems(data, GeneVariances())
        fits = self._fit_cultures(problems, ModeFit.of)
        if self.periods == "per_gene" and self.period_range is None and "period" not in self.priors:
            fits = tuple(
                replace(fit, problem=without_slow_waves(fit.problem, fit.curves[:, PERIOD]))
                for fit in fits
            )
            notes.append(
                f"Each gene's period was kept to {rules.OWN_CYCLES} or more cycles in all, or up "
                f"to {rules.OWN_REACH:g} times its point estimate. period_range overrides this."
            )
        starts = [Start.of(cast(ModeFit, fit)) for fit in fits]
        labels, same = tables.gene_labels(data), tied(problems, self.same)
        layout = Layout(starts, data.environment_names, same, labels, np.arange(len(labels)))
        return data, layout, [*notes, *_cautions(data, fits)]

    def _choose_genes(self, data: TimeCourse) -> tuple[TimeCourse, list[str], dict[str, Evidence]]:
        """Keep the genes that every environment can fit; of a genome, keep the markers."""
        parts = split_environments(data, self.bounds)
        notes, searched = [], {}
        if len(data.genes) > self.procedure.most_genes and self.periods != "per_gene":
            found = find_markers(self.procedure.sound_samples(data), self.bounds, self.steady)
            data, notes, searched = found.data, found.notes, found.evidence
            parts = {name: data.environment(name) for name in parts}
        free = {"period", "sigma"} & set(self._prior_names())
        alone = self.periods == "per_gene" or len(data.genes) == 1
        parameters = 1 + (not self.steady) + 2 * self.harmonics + alone * len(free)
        kept, needed = np.ones(len(data.genes), bool), 0
        for part in parts.values():
            terms = self._adjusted(Terms(not self.steady, self.harmonics), part.sample_table)
            adjustments = terms.widths.get("adjustment", 0)
            kept &= part.status == "ok"
            # One value to spare will do if no gene could have two, as when a sample was lost.
            samples = np.isfinite(part.values).any(axis=0).sum()
            spare = 2 if samples >= parameters + adjustments + 2 else 1
            kept &= determined(part.values, part.times, parameters, adjustments, spare)
            needed = max(needed, parameters + adjustments + spare)
        if not kept.any():
            raise InputError(
                "No gene varies and has enough values for its curve in every environment: each "
                f"needs {needed}, and half of the samples."
            )
        if not kept.all():
            left = data.genes[~kept]
            names = ", ".join(left[:10]) + (
                f" and {len(left) - 10:,} more" if len(left) > 10 else ""
            )
            notes.append(f"Left out, for too few values or no variation: {names}.")
        return data.take(kept), notes, searched

    def bounds(self, times: np.ndarray) -> Bounds:
        """Return where the period and σ are sought, for samples at these times."""
        bounds = Bounds.for_times(times, self.period_range, steady=self.steady)
        if not self.attenuation:
            bounds = replace(bounds, sigma=0.0)
        if "period" in self.priors and self.procedure.fits_with_priors:
            bounds = narrow_to_prior(bounds, self.priors["period"])
        return bounds

    def _problems(self, data: TimeCourse, variances: Variances | None = None) -> list[Problem]:
        variances = variances or self.procedure.variances
        drafts = [self._draft(data, name, variances) for name in data.environment_names]
        if "period" in self.same:
            lows, highs = np.transpose([draft.bounds.period for draft in drafts])
            if lows.max() > highs.min():
                raise InputError(
                    "No period lies in the search ranges of all the environments: set period_range."
                )
            common = float(lows.max()), float(highs.min())
            drafts = [replace(d, bounds=replace(d.bounds, period=common)) for d in drafts]
        return [self._with_priors(draft) for draft in drafts]

    def _adjusted(self, terms: Terms, design: Design) -> Terms:
        bounds = self.bounds(design.times)
        terms.check_harmonic(design.times, bounds)
        return terms.adjusted(design, bounds) if self.procedure.extends_curves else terms

    def _draft(self, data: TimeCourse, environment: str, variances: Variances) -> Problem:
        observations = Observations.of(data, environment)
        times, bounds, baseline = observations.times, self.bounds(observations.times), None
        if self.procedure.extends_curves:
            shared = self.periods != "per_gene"
            period = rough_period(times, observations.values, bounds, shared=shared)
            if baseline := Baseline.of(times, period, beside_slope=not self.steady):
                bounds = baseline.narrow(bounds)
        terms = Terms(not self.steady, self.harmonics, baseline)
        terms = self._adjusted(terms, data.sample_table.take(observations.columns))
        return Problem(observations, bounds, {}, self.periods, variances, terms)

    def _with_priors(self, draft: Problem) -> Problem:
        observations, terms = draft.observations, draft.terms
        genes, samples = observations.values.shape
        supported = {
            **{name: name in terms.widths for name in _OF_DESIGN},
            "replicate_correlation": observations.replicated,
            "factor": genes >= rules.FACTOR_GENES and samples >= rules.FACTOR_SAMPLES,
            "loading": genes >= rules.FACTOR_GENES and samples >= rules.FACTOR_SAMPLES,
            # Genes with their own periods would leave their waves to a wobble, and fit other noise.
            "wobble": genes >= rules.WOBBLE_GENES and self.periods != "per_gene",
        }
        priors: dict[str, Prior] = {}
        # The wave's coefficients are the fit's variables, whichever prior is given.
        names = {"wave", *self._prior_names()}
        for name in (n for n in DEFAULT_PRIORS if n in names and supported.get(n, True)):
            prior = self.priors.get(name) or default_prior(name, draft)
            priors |= dict.fromkeys(
                {"wave": WAVES[0], "harmonic": WAVES[1]}.get(name, (name,)), prior
            )
            if name.endswith("_spread"):
                priors[name.replace("spread", "offset")] = Prior("Normal", mu=0.0, sigma=1.0)
        polar = {name: self.priors[name] for name in _POLAR if name in self.priors}
        return replace(draft, priors=priors, polar_priors=polar)


def _cautions(data: TimeCourse, cultures: Sequence[CultureFit]) -> list[str]:
    names = data.environment_names
    return [
        f"In {name}: {note}" if len(names) > 1 else note
        for name, culture in zip(names, cultures, strict=True)
        for note in cautions(culture)
    ]
