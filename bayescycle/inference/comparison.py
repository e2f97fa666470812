"""Ranking models of the same observations."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from bayescycle.errors import InputError
from bayescycle.inference.verdict import Verdict


@runtime_checkable
class PointFit(Protocol):
    """What `compare` needs of a point fit.

    `fingerprint` is equal for two results only if their likelihoods are of the same numbers.
    """

    @property
    def fingerprint(self) -> str: ...
    @property
    def log_likelihood(self) -> float: ...
    @property
    def parameter_count(self) -> int: ...
    @property
    def aic(self) -> float: ...
    @property
    def bic(self) -> float: ...


@runtime_checkable
class Posterior(Protocol):
    """What `compare` needs of a posterior: its `idata` holds one pointwise log-likelihood."""

    @property
    def fingerprint(self) -> str: ...
    @property
    def idata(self) -> Any: ...
    @property
    def verdict(self) -> Verdict: ...


_CUT = "a cut, not a fitted model: its rank means little"


def compare(results: Mapping[str, Any], *, leave_out: str | None = None) -> pd.DataFrame:
    """Rank models of the same data, best first: posteriors by LOO, point fits by BIC.

    Parameters
    ----------
    results : mapping of str to result
        Two or more results of `fit`, or two or more of `sample`.
    leave_out : str, optional
        What LOO leaves out, if not the usual unit: for cultures, "time" leaves out all the values
        of a time at once, and so scores the curves more than the noise.

    Returns
    -------
    pandas.DataFrame
        A row for each model, with its `rank` (1 is the best) and its `families`. For fits:
        `log_likelihood`, `parameters`, `aic`, `bic` and, for cultures, `aicc`, each criterion with
        its difference from the best, such as `bic_diff`. For posteriors: the columns of
        `arviz.compare`, unrounded, and `converged`. A `note` marks each mixture that is a cut
        through a continuum, whose clusters and covariance were set, and not chosen by their fit.
    """
    if not isinstance(results, Mapping) or len(results) < 2:
        raise InputError('compare takes two or more named results, like {"a": fit_a, "b": fit_b}.')
    sampled = all(isinstance(result, Posterior) for result in results.values())
    if not sampled and not all(isinstance(result, PointFit) for result in results.values()):
        kinds = ", ".join(f"{name}: {type(result).__name__}" for name, result in results.items())
        raise InputError(f"compare takes only results of fit, or only of sample; got {kinds}.")
    first, *others = results
    for name in others:
        if results[name].fingerprint != results[first].fingerprint:
            raise InputError(
                f"The likelihoods of {first!r} and {name!r} are not of the same observations, so "
                "they cannot be compared. Give both models the same genes and samples, with the "
                "same transform, centring and scaling."
            )
    if leave_out is not None and not all(hasattr(each, "leave_out") for each in results.values()):
        raise InputError(
            f"Got leave_out={leave_out!r}, which is for posteriors of cultures. Fits are ranked by "
            "BIC, and a mixture's LOO leaves out a gene."
        )
    table = _by_loo(results, leave_out) if sampled else _by_bic(results)
    ranked = [results[name] for name in table.index]
    table["rank"] = range(1, len(table) + 1)
    table["families"] = [getattr(result, "families", "") for result in ranked]
    if any(cuts := [getattr(result, "is_cut", False) for result in ranked]):
        table["note"] = [_CUT if cut else "" for cut in cuts]
    first_columns = table.columns.intersection(["rank", "families", "note"]).tolist()
    return table[[*first_columns, *table.columns.drop(first_columns)]].rename_axis("model")


def _by_bic(fits: Mapping[str, PointFit]) -> pd.DataFrame:
    criteria = ["aic", "bic", *["aicc"] * all(hasattr(fit, "aicc") for fit in fits.values())]
    table = pd.DataFrame(
        [
            (fit.log_likelihood, fit.parameter_count, *(getattr(fit, name) for name in criteria))
            for fit in fits.values()
        ],
        index=list(fits),
        columns=["log_likelihood", "parameters", *criteria],
    )
    for criterion in criteria:
        table[f"{criterion}_diff"] = table[criterion] - table[criterion].min()
    return table.sort_values("bic", kind="stable")


def _by_loo(posteriors: Mapping[str, Any], leave_out: str | None) -> pd.DataFrame:
    import arviz_stats

    trees = {
        name: posterior.idata if leave_out is None else posterior.leave_out(leave_out)
        for name, posterior in posteriors.items()
    }
    units = {
        tuple(sorted(set(tree.log_likelihood.dims) - {"chain", "draw"})) for tree in trees.values()
    }
    if len(units) > 1:
        raise InputError(
            f"These posteriors leave out different units ({' and '.join(map(str, units))}), so "
            "their LOO scores cannot be compared. Compare models of one class."
        )
    scores = {}
    for name, tree in trees.items():
        scores[name] = score = arviz_stats.loo(tree, pointwise=True)
        # Differences are taken point by point, and the genes may have come in another order.
        score.elpd_i = score.elpd_i.sortby(list(score.elpd_i.indexes))
    table = arviz_stats.compare(scores, round_to="none")
    table["converged"] = [posteriors[name].verdict.converged for name in table.index]
    return table
