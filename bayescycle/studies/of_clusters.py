"""The ready-made study of the environment mixture."""

from collections.abc import Iterator
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from bayescycle.data.timecourse import TimeCourse
from bayescycle.mixture.model import EnvironmentMixture
from bayescycle.mixture.selection.separation import adjusted_rand
from bayescycle.studies.engine import Grid
from bayescycle.studies.methods import (
    Method,
    Methods,
    estimate_rows,
    named_methods,
    run_experiment,
    truth_of,
)
from bayescycle.studies.repeat import Row
from bayescycle.studies.study import Study
from bayescycle.studies.vein_grafts import PAPER_TIMES, VeinGrafts, simulate_vein_grafts

_CLUSTERS = 8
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
        As for `culture_study`. The named ones are told that there are eight clusters, unless the
        simulator is your own.
    **options
        `repeats`, `seed`, `workers` and `checkpoint`, as for `run_study`, and the arguments of
        `simulate_vein_grafts` that do not vary. The defaults are the study of Wang et al. (2012):
        4,800 genes at four times, with no replicates or baselines.

        Or give your own `simulator(rng, **settings)`. Its result has `data`, the genes' `labels`
        from 0, the clusters' `proportions`, and their `means` as (clusters, samples).
    """
    count = None if options.get("simulator") else _CLUSTERS
    known = signature(simulate_vein_grafts).parameters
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


def _true_curves(data: TimeCourse, means: np.ndarray) -> pd.Series:
    """Return the clusters' means by environment, label and time."""
    samples = pd.MultiIndex.from_arrays([data.environments, data.times])
    table = pd.DataFrame(means.T, samples.set_names(["environment", "time"]))
    curves = table.rename_axis(columns="label").groupby(level=[0, 1]).mean().stack()
    return curves.reorder_levels(["environment", "label", "time"])


def _score(tests: bool, made: Any, method: Method, level: float, seed: int) -> Iterator[Row]:
    data, _, proportions, means = truth_of(made, "data", "labels", "proportions", "means")
    result = method.analyse(made.data, seed)
    matches = match_clusters(result.genes, made.labels)
    converged = result.verdict.converged if method.posterior else result.converged
    yield {"target": "fit", "converged": converged, **_agreement(result, made, matches)}

    def matched(table: pd.DataFrame) -> pd.DataFrame:
        table = table[table["cluster"].isin(matches.index)]
        labels = matches[table["cluster"]].to_numpy()
        return table.assign(label=labels, cluster=[chr(ord("A") + j) for j in labels])

    def score(table: pd.DataFrame, target: str, truth: pd.Series) -> list[Row]:
        table = matched(table).join(truth.rename("truth"), on=truth.index.names)
        places = {name: table[name].map(str) for name in ("environment", "time") if name in table}
        return estimate_rows(table, method, "cluster", "truth", target=target, **places)

    numbers = result.clusters["cluster"]
    shares = result.summary(level).iloc[: len(numbers)].assign(cluster=numbers.to_numpy())
    yield from score(shares, "proportion", pd.Series(proportions).rename_axis("label"))
    # Curves of scaled genes are not in the units of the true curves, so they are not scored.
    if method.model.scale == "none":
        fit = result.fit if method.posterior else result
        kept = np.isin(data.samples, fit.data.samples)
        truth = _true_curves(fit.data, fit.structure.layout.relative(means[:, kept]))
        yield from score(result.curves_at(level=level), "curve", truth)
        bands = result.differences(level=level)
        for (first, second), pair in bands.groupby(["environment", "other_environment"]):
            yield from score(pair, "difference", truth[second] - truth[first])
    if tests:
        at_each_time = _true_curves(data, means).groupby(level=["label", "time"])
        differs = (at_each_time.max() - at_each_time.min()).groupby(level="label").max() > 1e-12
        for row in matched(_environment_tests(result, method)).itertuples():
            known = {"null": not differs[row.label], "cluster": row.cluster}
            yield {"target": "environment", "p_value": row.p_value, **known}


def _environment_tests(result: Any, method: Method) -> pd.DataFrame:
    if not method.posterior:
        return result.test_environment(**method.testing)
    table = result.test_environment(**{"size": _SMALLEST_DIFFERENCE, **method.testing})
    return table.assign(p_value=1 - table["probability"])


def _agreement(result: Any, made: Any, matches: pd.Series) -> dict[str, float]:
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
