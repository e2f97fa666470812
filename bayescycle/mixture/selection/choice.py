"""Choosing a model, and saying what the choice means.

The genes are first searched for distinct groups, with noise that may be correlated. If they form a
continuum, that noise soaks up the responses and no number of clusters is the true one. The
continuum is then cut into compact pieces, with spherical noise, at a stated resolution.
"""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import product

import numpy as np

from bayescycle.curves.base import Curve
from bayescycle.mixture import rules
from bayescycle.mixture.procedure import Procedure
from bayescycle.mixture.selection import candidates
from bayescycle.mixture.selection.search import Families, Search, Trial
from bayescycle.mixture.selection.separation import separated, spacings
from bayescycle.noise.base import Covariance
from bayescycle.noise.simple import Spherical, Unstructured
from bayescycle.noise.tails import Tails


class Reason(Enum):
    """What set the number of clusters."""

    ASKED = auto()
    CRITERION = auto()
    SEPARATION = auto()
    RESOLUTION = auto()
    EDGE = auto()


@dataclass(frozen=True)
class Options:
    """What the user allows. An empty tuple leaves the choice to the search."""

    clusters: tuple[int, ...]
    means: tuple[Curve, ...]
    covariances: tuple[Covariance, ...]
    tails: tuple[Tails, ...]
    spreads: tuple[str, ...]
    procedure: Procedure


@dataclass(frozen=True)
class Choice:
    """The chosen trial, and the `kind` of finding that it is: see `Finding`."""

    trial: Trial
    kind: str
    reason: Reason = Reason.CRITERION


def choose(search: Search, options: Options) -> Choice:
    """Search the allowed models."""
    best, path = _find_groups(search, options)
    fixed = len(options.clusters) == 1
    if fixed and (options.covariances or best.clusters == 1):
        return Choice(best, "given", Reason.ASKED)
    at_edge = len(path) > 1 and best.clusters in {path[0].clusters, path[-1].clusters} - {1}
    found = Choice(best, "edge", Reason.EDGE) if at_edge else Choice(best, "groups")
    found = Choice(best, "given", Reason.ASKED) if fixed else found
    # The paper's procedure, or a grid that the user spelled out, ends with the criterion's choice.
    literal = options.procedure.criterion_is_final or bool(options.clusters and options.covariances)
    if literal and at_edge:
        return found
    plain = _noise_is_plain(search, best)
    if best.clusters == 1 and (plain or literal or len(path) == 1):
        return Choice(best, "none")
    e_step = search.e_step(best)
    apart, spacing = (
        separated(e_step).mean() >= rules.LEAST_SHARE_SEPARATED,
        np.median(spacings(e_step).min(axis=1)),
    )
    if plain and (fixed or (apart and not at_edge)):
        return found
    abrupt = (plain or spacing > rules.SPACED) and _has_elbow(search, path, best)
    suggested = abrupt or (plain and spacing > rules.WELL_SPACED)
    if literal:
        return found if apart or suggested else Choice(best, "continuum")

    cut = _cut(search, options, best)
    least = rules.LEAST_SHARE_OF_CUT * cut.trial.explained
    unbeaten = not at_edge and not _tiles_better(search, cut.trial, best)
    if apart and not at_edge and best.explained > least:
        return found
    if suggested and unbeaten and (plain or best.explained > least):
        return found
    # Groups that are not of the model's form, the criterion goes on splitting.
    # All paths are consulted, as with few genes one can miss them at the count that matters.
    coarser = [
        t for t in search.trials.values() if t.purpose == "groups" and t.clusters < best.clusters
    ]
    for trial in sorted(dict.fromkeys(path + coarser), key=lambda t: (-t.clusters, t.bic)):
        if trial.explained > least and separated(search.e_step(trial), rules.DEEP_DIP).all():
            if trial is not path[-1]:
                return Choice(trial, "groups", Reason.SEPARATION)
            return found if fixed else Choice(trial, "edge", Reason.EDGE)
    return Choice(best, "continuum") if plain and unbeaten else cut


def _find_groups(search: Search, options: Options) -> tuple[Trial, list[Trial]]:
    """Return the best model by the criterion, and the path over clusters that led to it."""
    design, genes = search.design, len(search.observations)
    given = (candidates.distinct(options.means, design), options.covariances, options.tails)
    free = (
        () if options.means else candidates.means(design),
        () if options.covariances else candidates.covariances(design, genes),
        () if options.tails else candidates.tails(design, genes, _expected(search, options)),
    )
    most = options.procedure.most_clusters
    counts = options.clusters or range(1, _most_clusters(search, most) + 1)

    def enough(trials: list[Trial]) -> bool:
        if options.clusters:
            return False
        if trials[-1].clusters >= search.best(trials).clusters + rules.PATIENCE:
            return True
        if options.procedure.criterion_is_final or len(trials) < rules.MOST_CLUSTERS_UNSEPARATED:
            return False
        return (
            search.best(trials) is trials[-1]
            and separated(search.e_step(trials[-1])).mean() < rules.LEAST_SHARE_SEPARATED
        )

    firsts = product(given[0] or free[0][:1], given[1] or free[1][:1], given[2] or free[2][:1])
    paths = [
        search.path(Families(*families, *options.spreads), counts, enough) for families in firsts
    ]
    path = min(paths, key=lambda trials: getattr(search.best(trials), search.criterion))
    best = search.settle(path)
    refined = _refine(search, best, *free)
    if refined.families != best.families and len(counts) > 1:
        path = search.path(refined.families, counts, enough)
        refined = search.settle(path)
        if refined.clusters != best.clusters:
            refined = _refine(search, refined, *free)
    elif refined.families != best.families:
        # The loose families blur small clusters, so start afresh under the chosen ones.
        restarted = search.rearranged(search.fit(refined.families, refined.clusters, refined))
        if restarted.bic < refined.bic - rules.BIC_TIE:
            refined = _refine(search, restarted, *free)
    return refined, path


def _refine(
    search: Search,
    best: Trial,
    means: tuple[Curve, ...],
    covariances: tuple[Covariance, ...] = (),
    tails: tuple[Tails, ...] = (),
) -> Trial:
    """Try the other families one kind at a time, at the same number of clusters."""
    for name, members, cycles in (
        ("covariance", covariances, 3),
        ("tails", tails, 2),
        ("mean", means, 0),
    ):
        others = [best.families._replace(**{name: member}) for member in members]  # type: ignore[arg-type]
        rivals = [search.adapt(best, other, cycles) for other in others if other != best.families]
        best = search.best([best, *rivals])
    return best


def _noise_is_plain(search: Search, best: Trial) -> bool:
    """Return whether a simple covariance accounts for all that the clusters leave unexplained."""
    supported = candidates.supports_unstructured(search.design, len(search.observations))
    if not supported or isinstance(best.families.covariance, Unstructured):
        return False
    search.purpose = "check"
    free = search.adapt(best, best.families._replace(covariance=Unstructured()), cycles=2)
    return best.aic < free.aic + rules.PLAIN_NOISE_AIC_MARGIN


def _tiles_better(search: Search, cut: Trial, groups: Trial) -> bool:
    """Return whether many small clusters fit better than the groups, at which a path can stall."""
    search.purpose = "check"
    tiles = search.adapt(cut, groups.families._replace(covariance=Spherical()), cycles=2)
    return tiles.bic < groups.bic - rules.BIC_TIE


def _has_elbow(search: Search, path: list[Trial], best: Trial) -> bool:
    """Return whether the gains in likelihood end abruptly; in a continuum they dwindle."""
    if len(path) == 1:
        # A number that was given has no neighbours yet.
        search.purpose, last = "check", _most_clusters(search, best.clusters + rules.PATIENCE)
        path = [search.fit(best.families, best.clusters - 1, best), best]
        for count in range(best.clusters + 1, last + 1):
            path.append(search.fit(best.families, count, path[-1]))
    counts = [trial.clusters for trial in path]
    at = counts.index(best.clusters)
    gains = np.diff([trial.log_likelihood for trial in path]) / np.diff(counts)
    return (
        0 < at < len(gains) and gains[at - 1] > rules.ELBOW * gains[at : at + rules.PATIENCE].max()
    )


def _cut(search: Search, options: Options, groups: Trial) -> Choice:
    """Cut a continuum at the resolution, or into as many pieces as were asked for."""
    search.purpose, genes = "cut", len(search.observations)
    tails = candidates.heavy_tails(rules.CUT_DF, search.design, genes, _expected(search, options))
    families = Families(
        groups.families.mean if options.means else candidates.means(search.design)[0],
        Spherical(),
        groups.families.tails if options.tails else tails,
    )

    def gains(trials: list[Trial]) -> np.ndarray:
        # Over two steps, since one lucky or unlucky fit should not decide.
        counts, shares = np.array([(t.clusters, t.explained) for t in trials]).T
        return (shares[2:] - shares[:-2]) / (counts[2:] - counts[:-2])

    counts = options.clusters or range(1, _most_clusters(search, rules.MOST_CLUSTERS_SEARCHED) + 1)
    path = search.path(
        families, counts, lambda trials: bool((gains(trials) < rules.RESOLUTION).any())
    )
    fine = np.flatnonzero(gains(path) < rules.RESOLUTION)
    finest = path[fine[0] + 1 if len(fine) else -1]
    # Few genes may not support that many pieces.
    best = search.best(path[: path.index(finest) + 1])
    reason = (
        Reason.CRITERION if best is not finest else Reason.RESOLUTION if len(fine) else Reason.EDGE
    )
    if options.covariances:
        named = [families._replace(covariance=covariance) for covariance in options.covariances]
        best = search.best([search.adapt(best, other) for other in named])
    if not options.means:
        best = _refine(search, best, candidates.means(search.design))
    kind = "continuum" if best.clusters > 1 else "none"
    return Choice(best, kind, Reason.ASKED if len(options.clusters) == 1 else reason)


def _expected(search: Search, options: Options) -> int:
    """Return about the largest number of clusters that will be fitted."""
    return max(options.clusters, default=_most_clusters(search, rules.MOST_CLUSTERS_PUBLISHED))


def _most_clusters(search: Search, most: int) -> int:
    return int(np.clip(len(search.observations) // rules.LEAST_GENES_PER_CLUSTER, 1, most))
