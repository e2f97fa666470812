"""The calibration figures of docs/cycling.md and docs/comparing-cultures.md."""

import numpy as np
import pytest

import bayescycle as bc
from bayescycle.studies.cultures import random_genes, simulate_cultures
from bayescycle.studies.engine import run_study
from bayescycle.studies.of_screens import call_rates, screen_study
from bayescycle.studies.rhythms import ONE_DAY, simulate_rhythm
from tests.studies.bounds import figures

pytestmark = pytest.mark.study

CHANGES = ["lost", "gained", "shifted", "amplitude"]
KINDS = {
    "one day": {"times": ONE_DAY, "replicates": 3},
    "two days": {"times": np.arange(0, 48, 4), "replicates": 2},
    "released": {"times": np.arange(0, 40, 2), "replicates": 2, "period": 15, "sigma": 0.08},
}
DESIGNS = {"plain": {}, "batches": {"batches": 3}, "subjects": {"subjects": True}}


def changes_trial(rng, period, changed):
    first = random_genes(10_000, seed=rng)
    second = first.copy()
    lost, gained, shifted, louder = rng.permutation(first.index[first["amplitude"] > 0])[
        :changed
    ].reshape(4, -1)
    second.loc[lost, "amplitude"] = first.loc[gained, "amplitude"] = 0
    second.loc[shifted, "phase"] += np.pi / 2
    second.loc[louder, "amplitude"] *= 2
    cultures = {"a": {"genes": first}, "b": {"genes": second, "period": period}}
    analysis = bc.find_cycling(simulate_cultures(cultures, tails=4, seed=rng))
    truly = (first != second).any(axis=1).to_numpy()
    yield {
        "method": "default",
        "target": "changes",
        **call_rates(analysis.changes["change"].isin(CHANGES), truly),
    }


def rhythm_trial(rng, kind, design):
    made = simulate_rhythm(**KINDS[kind], **DESIGNS[design], seed=rng)
    called = bc.find_cycling(made.data).genes["cycling"]
    yield {
        "method": "default",
        "target": "calls",
        **call_rates(called, made.truth["amplitude"].to_numpy() > 0),
    }


def test_calls_hold_their_level_in_counts_with_harmonics_batches_and_subjects(length):
    run = length(20, quick=4)
    grid = {"kind": list(KINDS), "design": list(DESIGNS)}
    study = run_study(rhythm_trial, grid, repeats=run.repeats, workers=1)
    assert figures(study, "fdr")["value"].max() <= 0.075
    run.assert_at_least(figures(study, "found"), 0.3)


def test_the_screen_holds_its_level(length):
    run = length(25, quick=6)
    grid = {"cycling": [0, 0.05], "shared": [0, 0.25]}
    study = screen_study(grid, tails=4, repeats=run.repeats, workers=1)
    called, fdr, found = (
        figures(study, metric).query("method == 'default'") for metric in ("called", "fdr", "found")
    )
    assert called.query("cycling == 0")["value"].max() <= 5
    # Each repeat averages over hundreds of calls, so a short run needs no wider limit.
    assert fdr.query("cycling > 0")["value"].max() <= 0.075
    run.assert_at_least(found.query("cycling > 0"), 0.8)


def test_intervals_nearly_cover_when_a_search_chooses_the_markers(length):
    run = length(200, quick=30)
    study = screen_study(None, "default", tails=4, shared=0.25, repeats=run.repeats, workers=1)
    run.assert_at_least(figures(study, "coverage"), 0.88)


def test_changes_hold_their_level(length):
    run = length(25, quick=4)
    grid = {"period": [14.42, 17.3], "changed": [0, 200]}
    study = run_study(changes_trial, grid, repeats=run.repeats, workers=1)
    figures(study, "called")
    assert figures(study, "fdr")["value"].max() <= 0.075
    run.assert_at_least(figures(study, "found").query("changed > 0"), 0.7)
