"""The two procedures: ours, and that of Liu et al. (2004). A specification picks one, once."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from bayescycle.data.timecourse import TimeCourse
from bayescycle.linear.quality import without_failed_libraries
from bayescycle.periods import rules
from bayescycle.periods.estimation.culture_fit import CultureFit, LeastSquaresFit, ModeFit
from bayescycle.periods.estimation.problem import Problem
from bayescycle.periods.estimation.variances import CommonVariance, GeneVariances, Variances
from bayescycle.periods.screening.templates import Templates


@dataclass(frozen=True)
class Procedure:
    """How a model is fitted, tested and screened.

    Attributes
    ----------
    variances : Variances
        Whether the point fit gives each gene a noise variance of its own, as sampling does.
    fit_culture : callable
        Fits one environment.
    chooses_rhythm : bool
        Whether the data can make the rhythm steady, where the model leaves that open.
    arrange : callable
        Puts the reference environment first, given its name or None.
    sound_samples : callable
        Leaves out the samples that failed.
    extends_curves : bool
        Whether the curves allow for the sample sheet, and in a long series for a bent baseline.
    fits_with_priors : bool
        Whether the point fit uses the priors, as sampling always does.
    estimator : str
        The point fit in words, for the methods of a report. `{noise}` stands for the noise model.
    most_genes : float
        A larger table is a genome, whose markers are found before it is fitted.
    most_assumed_markers : int
        A table this small is taken to be the markers, when none are named.
    assumes_cycle : bool
        Whether genes are called without first testing that anything cycles.
    templates : Templates or None
        What the screen correlates genes with, unless it is given others.
    bootstrap_method, test_method : str
        The default of `bootstrap_test`, and that of `all_tests`.
    """

    variances: Variances
    fit_culture: Callable[[Problem], CultureFit]
    chooses_rhythm: bool
    arrange: Callable[[TimeCourse, str | None], TimeCourse]
    sound_samples: Callable[[TimeCourse], TimeCourse]
    extends_curves: bool
    fits_with_priors: bool
    estimator: str
    most_genes: float
    most_assumed_markers: int
    assumes_cycle: bool
    templates: Templates | None
    bootstrap_method: str
    test_method: str


DEFAULT = Procedure(
    variances=GeneVariances(),
    fit_culture=ModeFit.of,
    chooses_rhythm=True,
    arrange=TimeCourse.with_reference,
    sound_samples=without_failed_libraries,
    extends_curves=True,
    fits_with_priors=True,
    estimator="at the posterior mode, with noise that is {noise}, and with 95% intervals from a "
    "sandwich covariance",
    most_genes=rules.MAX_MARKERS,
    most_assumed_markers=0,
    assumes_cycle=False,
    templates=None,
    bootstrap_method="whitened",
    test_method="one-step",
)

PUBLISHED = Procedure(
    variances=CommonVariance(),
    fit_culture=LeastSquaresFit.of,
    chooses_rhythm=False,
    arrange=lambda data, reference: data if reference is None else data.with_reference(reference),
    sound_samples=lambda data: data,
    extends_curves=False,
    fits_with_priors=False,
    estimator="by least squares, with 95% intervals from the published sandwich covariance",
    most_genes=inf,
    most_assumed_markers=rules.PAPER_MARKERS,
    assumes_cycle=True,
    templates=Templates(),
    bootstrap_method="blocks",
    test_method="blocks",
)
