"""An estimate as the arrays and details of a saved file, and back. docs/saving.md names them."""

from typing import Any

import numpy as np

from bayescycle.mixture.estimation.covariates import CovariateCoding
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.observations import Preparation
from bayescycle.mixture.estimation.structure import Parameters, Structure
from bayescycle.storage.record import Record, Variable

_DIMENSIONS = {
    "logits": ("cluster",),
    "coefficients": ("cluster", "basis"),
    "shapes": ("cluster", "environment", "shape_parameter"),
    "effects": ("covariate", "effect_basis"),
    "covariance": ("covariance_parameter",),
}


def estimate_arrays(estimate: PointEstimate, genes: int) -> dict[str, Variable]:
    """Return the parameters, and the coded covariates of all the data's `genes`."""
    parameters, coding = estimate.parameters, estimate.coding
    covariates = np.full((genes, len(coding.centres)), np.nan)
    covariates[estimate.observations.rows] = estimate.observations.covariates
    return {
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
        "variance_floor": preparation.floor,
        "covariate_levels": preparation.coding.columns,
    }


def restore_estimate(record: Record, centred: bool) -> tuple[PointEstimate, Preparation]:
    """Undo `estimate_arrays` and `estimate_details`."""
    details = record.details
    saved = {name: variable.values for name, variable in record.estimates.items()}
    coding = CovariateCoding(
        details["covariate_levels"], saved["covariate_centres"], saved["covariate_scales"]
    )
    preparation = Preparation(centred, details["variance_floor"], coding)
    families = details["mean"], details["covariance"], details["noise"]
    estimate = PointEstimate(
        Structure(record.data.sample_table, *families, centred),
        Parameters(**{name: saved[name] for name in _DIMENSIONS}),
        preparation.apply_coded(record.data, saved["covariates"]),
        coding,
    )
    return estimate, preparation
