"""Calls in one study of mouse liver, judged by other studies. `-m study -s` prints the table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import bayescycle as bc
from bayescycle.inference.fdr import benjamini_hochberg
from bayescycle.linear.model import LinearFit

pytestmark = pytest.mark.study

JUDGES = ["liver_hughes2009", "liver_hughes2012", "liver_zhang2014"]
ONE_DAY = [
    ("liver_diet", "environment == 'NC'"),
    ("liver_diet", "environment == 'HFD'"),
    ("liver_hughes2009", "time < 42 and time % 2 == 0"),
    ("liver_hughes2012", "time < 24"),
    ("liver_zhang2014", "time < 42"),
]
TWO_DAYS = [
    *((name, "time >= 0") for name in JUDGES),
    ("liver_hughes2009", "time % 4 == 0"),
    ("liver_zhang2014", "time % 4 == 2"),
]


def series(public, name, query="time >= 0"):
    sheet = pd.read_csv(public / "rhythms" / f"{name}.samples.csv").query(query)
    table = pd.read_csv(public / "rhythms" / f"{name}.expression.csv.gz", index_col="gene")
    table = table[sheet["sample"]].groupby(level=0, sort=False).head(1)
    return bc.read(table, sheet[["sample", "time"]], time_unit="h")


def cosinor(data):
    """limma-trend's test of a 24-hour cosine in the expressed genes; `score` is the wave's z."""
    expressed = data.counts is None or data.counts.mean(axis=1) >= 10
    data, angles = data.take((data.status == "ok") & expressed), 2 * np.pi * data.times / 24
    columns = np.c_[np.cos(angles), np.sin(angles), np.ones(len(angles))]
    fit, wave = LinearFit.of(data.values, columns, trend=data.values.mean(axis=1)), np.eye(2)
    estimates, p_value = fit.estimate(wave), fit.test(wave).p_value
    score = estimates.values @ [1, 1j] / np.sqrt(np.linalg.trace(estimates.covariance) / 2)
    called = benjamini_hochberg(p_value) <= 0.05
    return pd.DataFrame({"score": score, "rank": p_value, "cycling": called}, data.genes)


def tallies(data, judges):
    peer, ours = cosinor(data), bc.find_cycling(data).genes.set_index("gene")
    pooled = (sum(judges) / np.sqrt(len(judges))).reindex(peer.index).dropna()
    lag = peer["score"][pooled.index] * np.conj(pooled)
    # Studies start their clocks at different times.
    hours = np.abs(np.angle(lag / lag.sum())) * 24 / (2 * np.pi)
    confirmed = (np.exp(-(pooled.abs() ** 2) / 2) < 0.01) & (hours < 3)
    for method, genes in {
        "ours": ours.loc[pooled.index],
        "cosinor": peer.loc[pooled.index],
    }.items():
        called, best = genes["cycling"], genes["rank"].nsmallest(1000).index
        counts = [called, called & confirmed, called & (hours > 6), confirmed[best]]
        yield method, *(int(each.sum()) for each in counts)


@pytest.mark.parametrize(("designs", "gain"), [(ONE_DAY, 1.3), (TWO_DAYS, 1.0)], ids=["1", "2"])
def test_other_studies_confirm_more_of_our_calls_than_of_a_cosinors(public, designs, gain):
    scores = {name: cosinor(series(public, name))["score"] for name in JUDGES}
    rows = [
        row
        for name, query in designs
        for row in tallies(series(public, name, query), [scores[k] for k in JUDGES if k != name])
    ]
    columns = ["method", "calls", "confirmed", "contradicted", "top"]
    table = pd.DataFrame(rows, columns=columns).groupby("method").sum()
    table["contradicted"] /= table["calls"]
    print("\n", table.round(3))
    ours, peer = table.loc["ours"], table.loc["cosinor"]
    assert ours["confirmed"] >= gain * peer["confirmed"]
    assert ours["contradicted"] <= peer["contradicted"] + 0.05
    assert ours["top"] >= peer["top"]


def test_shuffled_times_seldom_give_calls(public, length):
    run, rng, calls = length(100, quick=10), np.random.default_rng(1), []
    for name, query in ONE_DAY:
        data = series(public, name, query).usable
        for _ in range(run.repeats):
            shuffled = replace(data, times=rng.permutation(data.times))
            calls.append(bc.find_cycling(shuffled, period=24).genes["cycling"].sum())
    many = sorted(int(count) for count in calls if count > 10)
    print(f"\n{len(many)} of {len(calls)} runs gave over 10 calls: {many}")
    # With no gene cycling, a false discovery rate of 0.05 allows calls in one run of 20.
    assert len(many) <= binom.isf(0.01, len(calls), 0.05)
