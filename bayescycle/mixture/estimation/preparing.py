"""Learning a `Preparation` from the data to be fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescycle.curves.polynomial import PerTime
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.linear.regression import regress
from bayescycle.mixture import rules
from bayescycle.mixture.estimation.covariates import CovariateCoding
from bayescycle.mixture.estimation.em import initial_covariance_and_effects
from bayescycle.mixture.estimation.layout import Layout
from bayescycle.mixture.estimation.likelihood import Likelihood
from bayescycle.mixture.estimation.observations import Observations, Preparation, responses
from bayescycle.mixture.estimation.replicates import (
    GeneNoise,
    sample_weights,
    shows_noise,
    within_cells,
)
from bayescycle.mixture.estimation.starts import Subsample, subsample_size
from bayescycle.mixture.estimation.structure import Structure
from bayescycle.noise.simple import Spherical
from bayescycle.noise.tails import Gaussian

_PILOT_CLUSTERS = 12


def prepare(
    data: TimeCourse,
    covariates: pd.DataFrame | None,
    layout: Layout,
    *,
    by_shape: bool,
    use_replicates: bool,
) -> tuple[Preparation, Observations]:
    """Return what is done to every gene, and the genes of `data` once it has been done."""
    usable = data.usable
    if len(usable.genes) < 2:
        raise InputError(
            f"Only {len(usable.genes)} of the {len(data.genes)} genes can be analysed, and "
            "clustering needs at least 2. The `status` of the data says why each was left out."
        )
    coding, floor, noise = CovariateCoding.learn(covariates, usable.genes), None, None
    if use_replicates and shows_noise(layout):
        weighed = replace(layout, weights=sample_weights(usable, layout))
        noise = GeneNoise.of(within_cells(responses(usable.values, weighed)[0], weighed))
        layout = weighed if noise else layout
    if by_shape:
        floor = rules.SHAPE_FLOOR * float(
            np.median(np.nanvar(responses(usable.values, layout)[0], axis=1))
        )
    preparation = Preparation(layout, coding, floor, noise)
    genes = preparation.apply(data, covariates)
    if noise is None or genes.variances is None:
        return preparation, genes
    departure = _departure(genes, layout)
    unit = float(np.median(departure + genes.variances))
    return (
        replace(preparation, noise=replace(noise, departure=departure, unit=unit)),
        replace(genes, variances=(departure + genes.variances) / unit),
    )


def _departure(genes: Observations, layout: Layout) -> float:
    """Return τ²: how far the typical gene lies from a rough cluster, beyond its own noise.

    It is the same for every model that is then tried, so that their likelihoods can be compared.
    """
    structure = Structure(layout, PerTime(), Spherical(), Gaussian())
    likelihood = Likelihood(structure, replace(genes, variances=None))
    clusters = int(np.clip(len(genes) // rules.LEAST_GENES_PER_CLUSTER, 1, _PILOT_CLUSTERS))
    covariance, effects = initial_covariance_and_effects(likelihood)
    subsample = Subsample(
        likelihood, covariance, effects, subsample_size(clusters), np.random.default_rng(0)
    )
    e_step = likelihood(
        subsample.parameters(subsample.run(subsample.seed_centres(4, clusters)).best())
    )
    residuals = e_step.values - e_step.means[e_step.distances.argmin(axis=0)]
    residuals[genes.missing] = np.nan
    whole = regress(residuals, layout.free, weights=layout.weights)
    within = within_cells(residuals, layout)
    between = (whole.squares - within.squares) / (whole.df - within.df).clip(1)
    return float(max(np.median(between - genes.variances), 0.0))


def with_samples_of(fitted: TimeCourse, new: TimeCourse) -> TimeCourse:
    """Leave out of `new` the failed libraries that a fit left out, and normalise it alike."""
    kept = np.isin(new.samples, fitted.samples)
    if kept.all() or not np.array_equal(new.samples[kept], fitted.samples):
        return new
    new = new.take_samples(kept)
    if new.counts is None or fitted.size_factors is None:
        return new
    return replace(new, values=np.log2(new.counts / fitted.size_factors + fitted.offset))
