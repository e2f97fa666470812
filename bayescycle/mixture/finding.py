"""What a clustering means, and why to doubt it, in words."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescycle.mixture import rules
from bayescycle.mixture.estimation.estimate import PointEstimate
from bayescycle.mixture.estimation.likelihood import EStep
from bayescycle.mixture.estimation.sample_noise import SampleNoise
from bayescycle.mixture.selection.choice import Reason
from bayescycle.mixture.selection.separation import spacings


@dataclass(frozen=True)
class Finding:
    """Whether the clusters are groups in the data, or only a way to divide it.

    Attributes
    ----------
    kind : str
        "groups": distinct groups, whose number the criterion found. "continuum": there are none,
        and the clusters are a cut. "none": the genes are one group. "edge": the criterion was
        still improving at the end of the grid. "given": the number of clusters was set.
    text : str
        The same in plain sentences.
    """

    kind: str
    text: str

    @property
    def distinct(self) -> bool:
        """Whether distinct groups were found."""
        return self.kind == "groups"

    def __str__(self) -> str:
        return self.text


def describe(kind: str, reason: Reason, chosen: pd.Series, apart: int, criterion: str) -> Finding:
    """Put the chosen row of a selection into words. `apart` of its clusters are separated."""
    count, name = int(chosen["clusters"]), criterion.upper()
    share = f"{max(chosen['explained'], 0):.0%} of the variation between genes"
    dips = f", and a dip in the density of genes sets {apart} of the {count} apart from all others"
    separation = f"The clusters explain {share}{dips if apart else ''}."
    why = {
        Reason.ASKED: "as asked",
        Reason.CRITERION: f"{name} is lowest there",
        Reason.SEPARATION: f"they stand apart, though {name} would split them further",
        Reason.RESOLUTION: "the resolution at which one more would add under "
        f"{rules.RESOLUTION:.0%}",
        Reason.EDGE: "the most that were tried, and not a natural place to stop",
    }[reason]
    cut = (
        f"the responses form a continuum. It was cut into {count} clusters, which explain "
        f"{share}: {why}. Neighbouring clusters shade into each other, and their number is not a "
        "property of the genes."
        if chosen["purpose"] == "cut"
        else f"{name} is lowest at {count} clusters, but they overlap as pieces of a continuum "
        f"would. {separation}"
    )
    groups = (
        "distinct groups" if 2 * apart >= count else "distinct groups that overlap at their edges"
    )
    texts = {
        "groups": f"The genes form {count} {groups}: {why}. {separation}",
        "continuum": f"No distinct groups: {cut}",
        "none": f"No distinct groups: by {name}, one cluster describes the genes best.",
        "edge": f"The number of groups is undetermined: the search ended at {count} clusters, "
        f"the edge of the range that was tried. {separation}",
        "given": f"The number of clusters was set to {count}." + f" {separation}" * (count > 1),
    }
    return Finding(kind, texts[kind])


def collapsed(e_step: EStep) -> np.ndarray:
    """Return whether each cluster is nearly empty, or repeats an earlier one."""
    repeats = spacings(e_step) < rules.LEAST_SPACING
    return (e_step.counts < rules.FEWEST_GENES) | np.tril(repeats, -1).any(axis=1)


def write_notes(
    estimate: PointEstimate, kind: str, converged: bool, agreement: float, noise: SampleNoise | None
) -> tuple[str, ...]:
    """Return the sentences of `MixtureFit.notes`.

    `kind` is the finding's, `agreement` is the best of any independent start with the result, and
    `noise` is the sample-level noise that the bands include.
    """
    notes, spare = [], collapsed(estimate.e_step)
    if not converged:
        notes.append("EM stopped before it had converged; fewer clusters may help.")
    if spare.any():
        numbers = ", ".join(str(j + 1) for j in np.flatnonzero(spare))
        notes.append(
            f"These clusters are nearly empty, or repeat another: {numbers}. Ask for fewer."
        )
    if estimate.parameters.covariance[0] <= estimate.e_step.likelihood.least_log_sd:
        notes.append(
            "The noise has shrunk to nothing, as many genes sit exactly on their curves. The "
            "probabilities and bands mean little: try fewer clusters, or Gaussian noise."
        )
    if agreement < rules.LEAST_AGREEMENT and kind != "continuum":
        notes.append(
            f"No independent start came close to this clustering (the best adjusted Rand index "
            f"is {agreement:.2f}), so other clusterings may fit about as well."
        )
    if noise is not None and noise.df and not noise.replicated:
        notes.append(
            "Without replicates, sample-level noise is judged from the roughness of the "
            "clusters' means, so the bands are too wide if a response is truly abrupt."
        )
    if noise is not None and not noise.df:
        notes.append(
            "The design has too few samples to estimate sample-level noise, so the bands show "
            "only the uncertainty that comes from the genes, and are too narrow."
        )
    return tuple(notes)
