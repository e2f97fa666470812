"""The families that a search tries when the user names none."""

from collections.abc import Iterable

import numpy as np

from bayescycle.curves.base import Curve
from bayescycle.curves.fitting import design_basis
from bayescycle.curves.polynomial import BSpline, Legendre, PerTime
from bayescycle.curves.scales import SCALES
from bayescycle.data.design import Design
from bayescycle.mixture import rules
from bayescycle.noise.base import Covariance
from bayescycle.noise.environments import PerEnvironment
from bayescycle.noise.serial import AR1
from bayescycle.noise.simple import Spherical, Unstructured
from bayescycle.noise.tails import Gaussian, StudentT, Tails


def means(design: Design) -> tuple[Curve, ...]:
    """Return free means, Legendre orders on each scale of time, and splines for long series."""
    series = [design.observed(k) for k in range(len(design.names))]
    longest = max(map(len, series))
    loosest = PerTime() if longest <= rules.MOST_FREE_TIMES else BSpline(40)
    polynomials = [Legendre(order, scale) for order in range(1, 7) for scale in SCALES]
    tame = [
        curve
        for curve in polynomials
        if curve.order <= 3 or max(_overshoot(curve, t) for t in series) < rules.MOST_OVERSHOOT
    ]
    splines = [BSpline(size) for size in (10, 14, 20, 28) if size <= longest * 2 / 3]
    return distinct([loosest, *tame, *splines], design)


def distinct(curves: Iterable[Curve], design: Design) -> tuple[Curve, ...]:
    """Drop each curve that can take exactly the same values as an earlier one."""
    kept: list[Curve] = []
    spans: list[np.ndarray] = []
    for curve in dict.fromkeys(curves):
        if not curve.shape_size:
            span = np.linalg.qr(design_basis(np, curve, design.cells)).Q
            if any(s.shape == span.shape and np.allclose(s @ (s.T @ span), span) for s in spans):
                continue
            spans.append(span)
        kept.append(curve)
    return tuple(kept)


def covariances(design: Design, genes: int) -> tuple[Covariance, ...]:
    """Return the covariances that this design and this many genes can support."""
    serial: list[Covariance] = [AR1()]
    gaps = np.diff(design.all_times)
    if len(gaps) and np.ptp(gaps) > 1e-6 * gaps.mean():
        serial.append(AR1("time"))
    if len(design.names) > 1:
        serial.append(PerEnvironment(AR1()))
    if len(design.cells) <= min(rules.MOST_UNSTRUCTURED_CELLS, (genes - 20) / 2):
        return *serial, Spherical(), Unstructured()
    enough = genes >= rules.GENES_PER_ENVIRONMENT_SERIAL * len(design.names)
    return (*serial, Spherical()) if enough else (Spherical(),)


def tails(design: Design, genes: int, clusters: int) -> tuple[Tails, ...]:
    """Return normal noise, and Student-t noise of a few weights."""
    heavy = [heavy_tails(df, design, genes, clusters) for df in (6, 15, 3)]
    return tuple(dict.fromkeys([heavy[0], Gaussian(), *heavy[1:]]))


def heavy_tails(df: int, design: Design, genes: int, clusters: int) -> Tails:
    """Return Student-t noise, made lighter if there are too few genes for `df`.

    Once a share ν / (ν + d) of the genes can sit exactly on centres, the likelihood has no maximum:
    it grows as the noise shrinks to nothing.
    """
    exact = 1.5 * clusters
    if genes <= 2 * exact:
        return Gaussian()
    return StudentT(max(df, int(np.ceil(exact * len(design) / (genes - exact)))))


def _overshoot(curve: Curve, observed: np.ndarray) -> float:
    """Return the Lebesgue constant of the least-squares fit, midway between the samples."""
    at, between = (
        curve.basis(np, times, observed, np.zeros(0))
        for times in (observed, (observed[1:] + observed[:-1]) / 2)
    )
    return np.abs(between @ np.linalg.pinv(at)).sum(axis=1).max(initial=1.0)
