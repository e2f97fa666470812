"""Checks on the figures of a simulation study, at its full length or at a shorter one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

STANDARD_ERRORS = 2.5


def figures(study, metric):
    """Print one metric as the manual quotes it, and return its rows of the study's summary."""
    assert study.failures.empty
    rows = study.summary().query("metric == @metric")
    print("", rows.round(3).to_string(index=False), sep="\n", flush=True)
    return rows


def pooled(study):
    """Merge the designs and the targets, so that each repeat scores the mean of them all."""
    repeats = study.repeats.drop(columns=list(study.factors)).assign(target="all")
    return replace(study, repeats=repeats, factors=())


@dataclass(frozen=True)
class Length:
    """How many `repeats` a study runs, of the `full` number behind the manual's figures.

    A limit on a rate is written for the full study, and holds exactly there. A shorter run has a
    larger Monte Carlo error, and may pass the limit by 2.5 times the increase:

        2.5 × error × (1 − √(repeats / full)).

    The error is the study's own, but at most the binomial error of a rate that lies on the limit.
    So a wrong or erratic method cannot widen its own margin.
    """

    repeats: int
    full: int

    def assert_at_most(self, rows, limit):
        _assert_all(rows, rows["value"] <= limit + self._margin(rows, limit), f"above {limit}")

    def assert_at_least(self, rows, limit):
        _assert_all(rows, rows["value"] >= limit - self._margin(rows, limit), f"below {limit}")

    def assert_between(self, rows, low, high):
        self.assert_at_least(rows, low)
        self.assert_at_most(rows, high)

    def _margin(self, rows, limit):
        error = np.fmin(rows["mc_error"], np.sqrt(limit * (1 - limit) / self.repeats))
        return STANDARD_ERRORS * error * (1 - np.sqrt(self.repeats / self.full))


def _assert_all(rows, passed, fault):
    assert len(rows), "The study has no such figure."
    assert passed.all(), f"Too far {fault}:\n{rows[~passed].to_string()}"


def rank_uniformity(study, count):
    """Print and return each target's χ² p-value for uniform ranks among 99 draws."""
    ranks = study.repeats.groupby("target")["rank"]
    assert ranks.count().eq(count).all()
    bins = min(count // 12, 10)
    counts = ranks.apply(lambda each: np.bincount(each * bins // 100, minlength=bins))
    p_values = counts.map(lambda each: stats.chisquare(each).pvalue)
    print("\n", counts.to_string(), "\n", p_values.round(3).to_string())
    return p_values
