"""An estimate as the arrays and details of a saved file, and back. docs/saving.md names them."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayescycle.linear.terms import Adjustment
from bayescycle.mixture.estimation.covariates import CovariateCoding
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.layout import Layout
from bayescycle.mixture.estimation.observations import Preparation
from bayescycle.mixture.estimation.replicates import GeneNoise
from bayescycle.mixture.estimation.structure import Parameters, Structure
from bayescycle.storage.record import Record, Variable

_DIMENSIONS = {
    "logits": ("cluster",),
    "coefficients": ("cluster", "basis"),
    "shapes": ("cluster", "environment", "shape_parameter"),
    "effects": ("covariate", "effect_basis"),
    "spreads": ("cluster_with_spread",),
    "covariance": ("covariance_parameter",),
}


def estimate_arrays(estimate: PointEstimate, genes: int) -> dict[str, Variable]:
    """Return the parameters, and the coded covariates of all the data's `genes`."""
    parameters, coding = estimate.parameters, estimate.coding
    covariates = np.full((genes, len(coding.centres)), np.nan)
    covariates[estimate.observations.rows] = estimate.observations.covariates
    weights = estimate.structure.layout.weights
    return {
        **({} if weights is None else {"sample_weights": Variable(("sample",), weights)}),
        **{name: Variable(dims, getattr(parameters, name)) for name, dims in _DIMENSIONS.items()},
        "covariates": Variable(("gene", "covariate"), covariates),
        "covariate_centres": Variable(("covariate",), coding.centres),
        "covariate_scales": Variable(("covariate",), coding.scales),
    }


def estimate_details(structure: Structure, preparation: Preparation) -> dict[str, Any]:
    """Return the chosen families, and what new genes need to be prepared alike."""
    return {
        "mean": structure.mean,
        "covariance": structure.covariance,
        "noise": structure.tails,
        "adjusted_for": structure.layout.adjusted_for,
        "gene_noise": preparation.noise and vars(preparation.noise),
        "variance_floor": preparation.floor,
        "covariate_levels": preparation.coding.columns,
    }


def restore_estimate(record: Record, relative_to: str | None) -> tuple[PointEstimate, Preparation]:
    """Undo `estimate_arrays` and `estimate_details`."""
    details = record.details
    saved = {name: variable.values for name, variable in record.estimates.items()}
    coding = CovariateCoding(
        details["covariate_levels"], saved["covariate_centres"], saved["covariate_scales"]
    )
    adjustment = Adjustment.of(record.data.adjusted_for(details["adjusted_for"]).sample_table)
    layout = Layout.of(record.data.sample_table, relative_to, adjustment)
    layout = replace(layout, weights=saved.get("sample_weights"))
    noise = GeneNoise(**details["gene_noise"]) if details["gene_noise"] else None
    preparation = Preparation(layout, coding, details["variance_floor"], noise)
    families = details["mean"], details["covariance"], details["noise"]
    estimate = PointEstimate(
        Structure(layout, *families, "own" if saved["spreads"].size else "shared"),
        Parameters(**{name: saved[name] for name in _DIMENSIONS}),
        preparation.apply_coded(record.data, saved["covariates"]),
        coding,
    )
    return estimate, preparation
