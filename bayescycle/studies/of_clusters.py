"""The ready-made study of the environment mixture."""

from collections.abc import Iterator
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from bayescycle.mixture.model import EnvironmentMixture
from bayescycle.mixture.selection.separation import adjusted_rand
from bayescycle.studies.engine import Grid
from bayescycle.studies.methods import Method, Methods, estimate_rows, named_methods, run_experiment
from bayescycle.studies.repeat import Row
from bayescycle.studies.study import Study
from bayescycle.studies.vein_grafts import PAPER_TIMES, VeinGrafts, simulate_vein_grafts

_NAMES = np.array(list("ABCDEFGH"))
_PAPER = {"genes": 4800, "times": PAPER_TIMES, "baseline": 0.0}
_SMALLEST_DIFFERENCE = 0.1


def cluster_study(
    grid: Grid | None = None,
    methods: Methods = ("default", "paper"),
    *,
    tests: bool = True,
    level: float = 0.95,
    **options: Any,
) -> Study:
    """Simulate eight clusters in two environments again and again, and score each method.

    Fitted clusters are matched one to one with the true ones. The estimates are `proportion`,
    `curve` and `difference` (between the environments), and the test is `environment`. A posterior
    rejects when the difference very probably exceeds 0.1, or the `size` in its `testing`. The
    target `fit` has the number of `clusters`, the share of the true ones `recovered`, the
    `accuracy` of the genes' clusters and their `adjusted_rand` index.

    Parameters
    ----------
    grid, tests, level
        As for `culture_study`.
    methods : sequence of str, or mapping
        As for `culture_study`. The named ones are told that there are eight clusters.
    **options
        `repeats`, `seed`, `workers` and `checkpoint`, as for `run_study`, and the arguments of
        `simulate_vein_grafts` that do not vary. The defaults are the study of Wang et al. (2012):
        4,800 genes at four times, with no replicates or baselines.
    """
    count, known = len(_NAMES), signature(simulate_vein_grafts).parameters
    named = named_methods(methods, EnvironmentMixture(count), EnvironmentMixture.paper(count))
    return run_experiment(_simulate, partial(_score, tests), named, grid, level, options, known)


def match_clusters(genes: pd.DataFrame, labels: Any) -> pd.Series:
    """Pair fitted clusters with known labels, one to one, so that the most genes agree.

    Parameters
    ----------
    genes : DataFrame
        The `genes` of a fit or a posterior.
    labels : array
        A label for each of its rows.

    Returns
    -------
    Series
        The label of each cluster. If there are more clusters than labels, some are left out.
    """
    overlap = pd.crosstab(genes["cluster"], pd.Series(labels, genes.index))
    clusters, matches = linear_sum_assignment(overlap.to_numpy(), maximize=True)
    return pd.Series(overlap.columns[matches], overlap.index[clusters], name="label")


def _simulate(rng: np.random.Generator, **settings: Any) -> VeinGrafts:
    arguments: dict[str, Any] = _PAPER | settings
    return simulate_vein_grafts(**arguments, seed=rng)


def _score(tests: bool, made: VeinGrafts, method: Method, level: float, seed: int) -> Iterator[Row]:
    result = method.analyse(made.data, seed)
    matches = match_clusters(result.genes, made.labels)
    converged = result.verdict.converged if method.posterior else result.converged
    yield {"target": "fit", "converged": converged, **_agreement(result, made, matches)}

    def matched(table: pd.DataFrame) -> pd.DataFrame:
        table = table[table["cluster"].isin(matches.index)]
        labels = matches[table["cluster"]].to_numpy()
        return table.assign(label=labels, cluster=_NAMES[labels])

    def score(table: pd.DataFrame, target: str, truth: pd.Series) -> list[Row]:
        table = matched(table).join(truth.rename("truth"), on=truth.index.names)
        places = {name: table[name].map(str) for name in ("environment", "time") if name in table}
        return estimate_rows(table, method, "cluster", "truth", target=target, **places)

    numbers = result.clusters["cluster"]
    shares = result.summary(level).iloc[: len(numbers)].assign(cluster=numbers.to_numpy())
    yield from score(shares, "proportion", pd.Series(made.proportions).rename_axis("label"))
    # Curves of scaled genes are not in the units of the true curves, so they are not scored.
    if method.model.scale == "none":
        curves = made.curves().rename(columns={"cluster": "label"})
        if method.model.level == "remove":
            curves["value"] -= made.means.mean(axis=1)[curves["label"]]
        truth = curves.set_index(["environment", "label", "time"])["value"]
        yield from score(result.curves_at(level=level), "curve", truth)
        bands = result.differences(level=level)
        first, second = bands[["environment", "other_environment"]].iloc[0]
        yield from score(bands, "difference", truth[second] - truth[first])
    if tests:
        for row in matched(_environment_tests(result, method)).itertuples():
            known = {"null": not made.differs[row.label], "cluster": row.cluster}
            yield {"target": "environment", "p_value": row.p_value, **known}


def _environment_tests(result: Any, method: Method) -> pd.DataFrame:
    if not method.posterior:
        return result.test_environment(**method.testing)
    table = result.test_environment(**{"size": _SMALLEST_DIFFERENCE, **method.testing})
    return table.assign(p_value=1 - table["probability"])


def _agreement(result: Any, made: VeinGrafts, matches: pd.Series) -> dict[str, float]:
    """Score the clustering against the true labels.

    A true cluster is recovered if the genes that it shares with its matched cluster are the
    majority of both.
    """
    placed = result.genes["cluster"].notna().to_numpy()
    clusters, labels = result.genes["cluster"][placed].to_numpy(int), made.labels[placed]
    recovered = [
        2 * np.sum((clusters == j) & (labels == k))
        > max(np.sum(clusters == j), np.sum(labels == k))
        for j, k in matches.items()
    ]
    return {
        "clusters": len(result.clusters),
        "recovered": sum(recovered) / len(made.proportions),
        "accuracy": np.mean(matches.reindex(clusters).to_numpy() == labels),
        "adjusted_rand": adjusted_rand(clusters, labels, np.ones(len(labels))),
    }
