"""The posterior forms of the tests: how probable it is that a difference exceeds a stated size."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data.design import Design
from bayescycle.errors import InputError
from bayescycle.inference.estimates import summarise_draws
from bayescycle.inference.fdr import bayesian_q_values
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.hypotheses.null_hypotheses import NullHypotheses
from bayescycle.mixture.hypotheses.outcome import NO_REPLICATES, Outcome, tabulate
from bayescycle.mixture.hypotheses.shrinkage import covariances, shrunken_lengths

type CurveDraws = Callable[[Design], np.ndarray]
"""points -> curves, as (draws, clusters, points)."""

_RESULTS = ("effect", "lower", "upper", "probability", "q_value", "method", "note")
_SANDWICH_DRAWS = 4000


def probability_table(
    family: Sequence[NullHypotheses],
    estimate: PointEstimate,
    curve_draws: Callable[[Design, bool], np.ndarray],
    size: float,
    noise: SampleNoise | None,
    clusters: Sequence[int] | None = None,
) -> pd.DataFrame:
    """Return the table of `MixturePosterior.test_environment`, counting `noise` if it is given.

    `curve_draws` is the posterior's method of that name.
    The hypotheses of all clusters share a prior, and the rows of `clusters` are kept afterwards.
    """
    if not 0 < size < np.inf:
        raise InputError(f"Got size={size!r}; give a positive difference, such as 0.25.")

    def results(hypotheses: NullHypotheses) -> dict[str, Any]:
        if hypotheses.df < 1:
            return {"note": Outcome.untestable(hypotheses.why_untestable).note}
        values = hypotheses.select(curve_draws(hypotheses.points, noise is not None))
        if noise is not None and not noise.replicated:
            effect = hypotheses.effect(values.mean(axis=0))
            return {"effect": effect, "note": Outcome.untestable(NO_REPLICATES).note}
        typical, rng = values.mean(axis=0), np.random.default_rng(0)
        differences = _differences(hypotheses, values, typical)
        if noise is None:
            lengths = shrunken_lengths(differences, np.inf, rng)
        else:
            of_genes = hypotheses.select(curve_draws(hypotheses.points, False))
            more = _beyond_the_model(hypotheses, estimate, of_genes, typical, rng)
            lengths = shrunken_lengths(differences, noise.df, rng, more)
        effects = lengths * np.sqrt(2 / differences.shape[-1])
        median, lower, upper = np.quantile(effects, [0.5, 0.025, 0.975], axis=0)
        probability = (effects > size).mean(axis=0)
        return {
            "effect": median,
            "lower": lower,
            "upper": upper,
            "probability": probability,
            "note": "",
        }

    table = tabulate(family, _RESULTS, results).assign(method="posterior")
    if clusters is not None:
        named = table[["cluster", "other_cluster"]]
        table = table[(named.isin(list(clusters)) | named.isna()).all(axis=1)]
    q_values = bayesian_q_values(1 - table["probability"].to_numpy())
    return table.assign(q_value=q_values).reset_index(drop=True)


def _beyond_the_model(
    hypotheses: NullHypotheses,
    estimate: PointEstimate,
    of_genes: np.ndarray,
    typical: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the covariance by which the fit's sandwich exceeds the draws `of_genes`.

    The posterior takes the mixture to be true. Where clusters cut a continuum, or tails are heavy,
    the genes fix a curve less well than it says, and the sandwich shows by how much.
    """
    clusters, size = estimate.curve_covariance.shape[:2]
    variances, axes = np.linalg.eigh(estimate.curve_covariance.reshape(clusters * size, -1))
    errors = rng.normal(size=(_SANDWICH_DRAWS, len(axes))) @ (axes * variances.clip(0) ** 0.5).T
    jacobian = estimate.structure.jacobian(estimate.parameters, hypotheses.points)
    curves = (errors.reshape(-1, clusters, size).swapaxes(0, 1) @ jacobian.mT).swapaxes(0, 1)
    sandwich, model = (
        covariances(_differences(hypotheses, values, typical))
        for values in (hypotheses.select(curves), of_genes)
    )
    excess, axes = np.linalg.eigh(sandwich - model)
    return axes * excess.clip(0)[:, None] @ axes.mT


def _differences(hypotheses: NullHypotheses, values: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Return what the null hypotheses say is zero, as (draws, hypotheses, values)."""
    angle = hypotheses.angle(typical) if hypotheses.multiple else np.zeros(())
    differences = hypotheses.weights(angle) @ values @ hypotheses.centring
    if hypotheses.multiple:
        # The factor between the curves is free, and would absorb a difference along their shape.
        shape = hypotheses.weights(angle + np.pi / 2) @ typical @ hypotheses.centring
        shape /= np.linalg.norm(shape, axis=-1, keepdims=True).clip(1e-300)
        differences -= np.vecdot(differences, shape)[..., None] * shape
    return differences.reshape(*differences.shape[:2], -1)


def credible_band(curve_draws: CurveDraws, level: float, pairs: NullHypotheses) -> list[np.ndarray]:
    """Return the second curve of each pair less the first, and its equal-tailed limits."""
    band = summarise_draws(np.array([-1, 1]) @ pairs.select(curve_draws(pairs.points)), level)
    return [band["estimate"], band["lower"], band["upper"]]
