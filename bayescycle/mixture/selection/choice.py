"""Choosing a model, and saying what the choice means.

1. If the genes hold nothing but noise, they are one cluster.
2. Otherwise they are *cut* into compact pieces, with spherical noise, at a stated resolution.
3. The families are chosen once, on those pieces, and clusters are added under them. If the genes
   form a continuum, fitted noise soaks up the responses and no number stands out, so the cut is the
   result. A number that does stand out is that of the genes' groups.

None of this depends on the number of clusters that was asked for, which is fitted last.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import product
from typing import NamedTuple

import numpy as np

from bayescycle.curves.base import Curve
from bayescycle.mixture import rules
from bayescycle.mixture.procedure import Procedure
from bayescycle.mixture.selection import candidates
from bayescycle.mixture.selection.search import Families, Search, Trial
from bayescycle.mixture.selection.separation import separated
from bayescycle.mixture.selection.signal import has_signal
from bayescycle.noise.base import Covariance
from bayescycle.noise.simple import Spherical, Unstructured
from bayescycle.noise.tails import Gaussian, Tails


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
    """The chosen trial, and the `kind` of finding that it is: see `Finding`.

    With `free_spreads`, its clusters get spreads of their own once they have been found. A search
    with those would split one group into a tight core and a diffuse shell.
    """

    trial: Trial
    kind: str
    reason: Reason = Reason.CRITERION
    free_spreads: bool = False


def choose(search: Search, options: Options) -> Choice:
    """Search the allowed models."""
    if options.procedure.criterion_is_final or (options.clusters and options.covariances):
        return _by_criterion(search, options)
    allowed = _allowed(search, options)
    if not has_signal(search.observations, search.layout):
        loose = Families(
            allowed.means[0], allowed.covariances[0], allowed.tails[0], *options.spreads
        )
        one = search.fit(loose, 1)
        return _as_asked(search, options, Choice(_refine(search, one, allowed), "none"))
    rough = _rough_cut(search, options)
    if found := _seek_groups(search, options, rough):
        trial = _refine(search, found.trial, allowed)
        free = found.kind != "none" and not options.covariances and not options.spreads
        if free:
            own = search.adapt(trial, trial.families._replace(spread="own"))
            free = search.best([trial, own]) is own
        return _as_asked(search, options, replace(found, trial=trial, free_spreads=free))
    trial, reason = _cut(search, options, rough)
    if options.covariances:
        named = [trial.families._replace(covariance=family) for family in options.covariances]
        trial = search.best([search.adapt(trial, families) for families in named])
    trial = _refine(search, trial, allowed._replace(covariances=(), tails=options.tails))
    kind = "continuum" if trial.clusters > 1 else "given" if len(options.clusters) == 1 else "none"
    return Choice(trial, kind, reason)


class _Allowed(NamedTuple):
    """The families that may be tried: the user's, or else the candidates for this design."""

    means: tuple[Curve, ...]
    covariances: tuple[Covariance, ...]
    tails: tuple[Tails, ...]


def _allowed(search: Search, options: Options) -> _Allowed:
    design, genes = search.design, len(search.observations)
    return _Allowed(
        candidates.distinct(options.means, design) or candidates.means(design),
        options.covariances or candidates.covariances(design, genes),
        options.tails or candidates.tails(design, genes, _expected(search, options)),
    )


def _rough_cut(search: Search, options: Options) -> Trial:
    """Add spherical clusters until they explain little more."""
    search.purpose, genes = "cut", len(search.observations)
    tails: Tails = Gaussian()
    if search.observations.variances is None:
        # With no replicates to show a gene's noise, only its distance from its cluster can.
        tails = candidates.heavy_tails(
            rules.CUT_DF, search.design, genes, _expected(search, options)
        )
    families = Families(
        _loosest_mean(search, options), Spherical(), (*options.tails, tails)[0], *options.spreads
    )

    def enough(trials: list[Trial]) -> bool:
        return trials[-1].clusters >= _at_resolution(search, trials)[0].clusters + 2

    return _at_resolution(search, search.path(families, _every_count(search, options), enough))[0]


def _cut(search: Search, options: Options, rough: Trial) -> tuple[Trial, Reason]:
    """Fit the cut thoroughly, at the two best of the allowed numbers near the rough one."""
    search.purpose, every = "cut", _every_count(search, options)
    counts = options.clusters or [count for count in rules.CUT_SIZES if count in every]
    at = int(np.abs(np.subtract(counts, rough.clusters)).argmin())
    near = [
        search.trials.get(("cut", rough.families, count))
        or search.fit(rough.families, count, rough)
        for count in counts[max(at - 1, 0) : at + 2]
    ]
    rivals = sorted(near, key=_worth)[-2:]
    best, reason = _at_resolution(search, [search.fit_thoroughly(t.clusters, t) for t in rivals])
    if len(options.clusters) == 1:
        return best, Reason.ASKED
    ran_out = rough.clusters > counts[-1] or best.clusters == every[-1]
    return best, Reason.EDGE if ran_out and reason is Reason.RESOLUTION else reason


def _at_resolution(search: Search, trials: Collection[Trial]) -> tuple[Trial, Reason]:
    """Return the cut whose every cluster is worth the resolution, unless the genes are too few."""
    finest = max(trials, key=_worth)
    best = search.best(trial for trial in trials if trial.clusters <= finest.clusters)
    return best, Reason.RESOLUTION if best is finest else Reason.CRITERION


def _worth(cut: Trial) -> float:
    return cut.explained - rules.RESOLUTION * cut.clusters


def _seek_groups(search: Search, options: Options, cut: Trial) -> Choice | None:
    """Add clusters under fitted noise. Return the best, or None if the cut says more."""
    search.purpose, allowed = "groups", _allowed(search, options)
    families = _refine(search, cut, allowed).families

    least = rules.LEAST_SHARE_OF_CUT * cut.explained

    def enough(trials: list[Trial]) -> bool:
        recent = trials[-rules.PATIENCE :]
        if trials[-1].clusters >= cut.clusters and all(t.explained < least for t in trials):
            return True
        # Once the criterion has turned, the path goes on far enough to show an elbow.
        if search.best(trials) is not trials[-1]:
            return _is_past_best(search, trials)
        return recent[0].clusters > cut.clusters and not any(
            _stand_apart(search, t) for t in recent
        )

    path = search.path(families, _every_count(search, options), enough)
    best = search.best(path)
    if best.explained > least:
        best = search.settle(path)
    elbow = _elbow(path)
    # Where genes differ in amplitude, the cut's pieces can be groups that the path misses.
    pieces = [
        t for t in search.trials.values() if t.purpose == "cut" and t.clusters <= cut.clusters
    ]
    for trial in sorted(path[: path.index(best) + 1] + pieces, key=lambda trial: -trial.clusters):
        if trial.explained > least and (trial is elbow or _stand_apart(search, trial)):
            if trial is path[-1]:
                return Choice(trial, "edge", Reason.EDGE)
            reason = Reason.CRITERION if trial.clusters == best.clusters else Reason.SEPARATION
            return Choice(
                trial if trial in path else search.adapt(trial, families), "groups", reason
            )
    # No number stands out. The criterion's is still the better summary, if its noise is simple.
    if isinstance(families.covariance, Unstructured) or not _is_past_best(search, path):
        return None
    if best.clusters == 1 and search.observations.variances is None:
        return Choice(best, "none")
    return Choice(best, "continuum") if best.clusters > 1 and best.explained > least else None


def _elbow(path: list[Trial]) -> Trial | None:
    """Return the trial at which the gains in likelihood end abruptly, if they do.

    True groups gain much, and any cluster after them little, so the same number would be chosen
    under a wide range of penalties. In a continuum the gains dwindle evenly.
    """
    fits = np.array([trial.log_likelihood for trial in path])
    penalties = np.array([trial.bic for trial in path]) / 2 + fits
    ratios = {}
    for k in range(1, len(path) - rules.PATIENCE):
        # The mean gain for each cluster from here to any other number, in units of BIC's penalty.
        gains = np.delete(fits - fits[k], k) / np.delete(penalties - penalties[k], k)
        ratios[path[k]] = gains[:k].min() / max(gains[k:].max(), 1)
    sharpest = max(ratios, key=ratios.__getitem__, default=None)
    return sharpest if sharpest and ratios[sharpest] > rules.ELBOW else None


def _stand_apart(search: Search, trial: Trial) -> bool:
    return bool(separated(search.e_step(trial), rules.DEEP_DIP).all())


def _as_asked(search: Search, options: Options, found: Choice) -> Choice:
    """Fit any numbers of clusters that were asked for, under the families that were `found`."""
    counts, trial = options.clusters, found.trial
    if counts and trial.clusters not in counts:
        search.purpose = "groups"
        trial = search.best([search.fit(trial.families, count, trial) for count in counts])
        trial = _refine(search, trial, _Allowed(_allowed(search, options).means, (), ()))
        found = replace(found, trial=trial, kind="edge", reason=Reason.EDGE)
    return replace(found, kind="given", reason=Reason.ASKED) if len(counts) == 1 else found


def _by_criterion(search: Search, options: Options) -> Choice:
    """Return the criterion's choice, as the paper does, and as suits a grid spelled out."""
    allowed, counts = _allowed(search, options), options.clusters or _every_count(search, options)
    # Every family that the user named gets a path. The rest are tried on the best of those.
    firsts = product(
        allowed.means if options.means else allowed.means[:1],
        options.covariances or allowed.covariances[:1],
        options.tails or allowed.tails[:1],
    )
    others = _Allowed(
        () if options.means else allowed.means,
        () if options.covariances else allowed.covariances,
        () if options.tails else allowed.tails,
    )

    def enough(trials: list[Trial]) -> bool:
        return not options.clusters and _is_past_best(search, trials)

    paths = [search.path(Families(*f, *options.spreads), counts, enough) for f in firsts]
    path = min(paths, key=lambda trials: getattr(search.best(trials), search.criterion))
    settled = search.settle(path)
    best = _refine(search, settled, others)
    if best.families != settled.families:
        # The loose families blur small clusters, so start afresh under the chosen ones.
        path = search.path(best.families, counts, enough)
        best = search.settle(path)
    if len(options.clusters) == 1:
        return Choice(best, "given", Reason.ASKED)
    if best.clusters == 1:
        return Choice(best, "none")
    if best in (path[0], path[-1]):
        return Choice(best, "edge", Reason.EDGE)
    apart = separated(search.e_step(best))
    distinct = best is _elbow(path) or 2 * apart.sum() >= len(apart)
    return Choice(best, "groups" if distinct else "continuum")


def _refine(search: Search, best: Trial, allowed: _Allowed) -> Trial:
    """Try the other families one kind at a time, at the same number of clusters."""
    for name, members, cycles in (
        ("covariance", allowed.covariances, 3),
        ("tails", allowed.tails, 2),
        ("mean", allowed.means, 0),
    ):
        others = [best.families._replace(**{name: member}) for member in members]  # type: ignore[arg-type]
        rivals = [search.adapt(best, other, cycles) for other in others if other != best.families]
        best = search.best([best, *rivals])
    return best


def _is_past_best(search: Search, trials: list[Trial]) -> bool:
    return trials[-1].clusters >= search.best(trials).clusters + rules.PATIENCE


def _loosest_mean(search: Search, options: Options) -> Curve:
    times = search.design.all_times
    return (
        max(options.means, key=lambda curve: curve.count(times), default=None)
        or candidates.means(search.design)[0]
    )


def _every_count(search: Search, options: Options) -> range:
    return range(1, _most_clusters(search, options.procedure.most_clusters) + 1)


def _expected(search: Search, options: Options) -> int:
    """Return about the largest number of clusters that will be fitted."""
    return max((*options.clusters, _most_clusters(search, rules.MOST_CLUSTERS_PUBLISHED)))


def _most_clusters(search: Search, most: int) -> int:
    return int(np.clip(len(search.observations) // rules.LEAST_GENES_PER_CLUSTER, 1, most))
