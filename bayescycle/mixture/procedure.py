"""The two ways to analyse a mixture: the default one, and that of Wang et al. (2012).

`EnvironmentMixture` picks one. All that differs between them, beyond the model's own arguments, is
here, so other modules ask the procedure what to do and never which it is.
"""

from abc import ABC, abstractmethod

from bayescycle.data.timecourse import TimeCourse
from bayescycle.linear.quality import without_failed_libraries
from bayescycle.linear.terms import Adjustment
from bayescycle.mixture import rules
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.sample_noise import SampleNoise


class Procedure(ABC):
    """How a mixture is chosen, and how its bands and tests are made.

    Attributes
    ----------
    title : str
        The first line of the printed model.
    most_clusters : int
        Where the search ends, unless the numbers of clusters are given.
    criterion_is_final : bool
        Whether the criterion's best model is the result even if the genes form a continuum.
    uses_replicates : bool
        Whether replicates set the samples' weights and each gene's noise.
    adds_checks : bool
        Whether the tables also give each cluster's stability, and the test of its response alone.
    anchors_clusters : bool
        Whether the posterior holds each cluster's surest genes in it.
    test_method : str
        The default `method` of the tests.
    band_method : str
        Where the bands come from, for the methods paragraph of a report.
    """

    title: str
    most_clusters: int
    criterion_is_final: bool
    uses_replicates: bool
    adds_checks: bool
    anchors_clusters: bool
    test_method: str
    band_method: str

    @abstractmethod
    def screen(self, data: TimeCourse) -> tuple[TimeCourse, Adjustment]:
        """Return the samples to fit, and the terms of their sheet to allow for."""

    @abstractmethod
    def counted_noise(self, estimate: PointEstimate) -> SampleNoise | None:
        """Return the sample-level noise that bands and posterior curves include, if any."""


class DefaultProcedure(Procedure):
    """The sample is the unit of replication, and a continuum is cut at a stated resolution."""

    title = "EnvironmentMixture"
    most_clusters = rules.MOST_CLUSTERS_SEARCHED
    criterion_is_final = False
    uses_replicates = True
    adds_checks = True
    anchors_clusters = True
    test_method = "samples"
    band_method = "the sandwich covariance, widened for the noise that genes share in a sample"

    def screen(self, data: TimeCourse) -> tuple[TimeCourse, Adjustment]:
        kept = without_failed_libraries(data)
        return kept, Adjustment.of(kept.sample_table)

    def counted_noise(self, estimate: PointEstimate) -> SampleNoise:
        return estimate.sample_noise


class PublishedProcedure(Procedure):
    """The gene is the unit of replication, and the criterion alone sets the number of clusters."""

    title = "EnvironmentMixture (as published)"
    most_clusters = rules.MOST_CLUSTERS_PUBLISHED
    criterion_is_final = True
    uses_replicates = False
    adds_checks = False
    anchors_clusters = False
    test_method = "likelihood-ratio"
    band_method = "the sandwich covariance"

    def screen(self, data: TimeCourse) -> tuple[TimeCourse, Adjustment]:
        asked = "adjust" in data.sheet_roles
        return data, Adjustment.of(data.sample_table) if asked else Adjustment(len(data.samples))

    def counted_noise(self, estimate: PointEstimate) -> None:
        return None
