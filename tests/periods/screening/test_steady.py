"""Steady rhythms: the designs that most people run, against simulated truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import bayescycle as bc
from bayescycle.studies import simulate_rhythm

ONE_DAY, TWO_DAYS = np.repeat(np.arange(0.0, 24, 4), 3), np.arange(18.0, 66, 2)


def waves(times, *, genes=600, cycling=100, amplitude=1.0, period=24.0, delay=0.0, seed=0):
    """Noise with an SD of 0.25, and a cosine in the first genes. Also give the peak times."""
    peaks = np.random.default_rng(99).uniform(0, period, genes)
    values = 8 + np.random.default_rng(seed).normal(0, 0.25, (genes, len(times)))
    cosines = np.cos(2 * np.pi * (times - peaks[:, None] - delay) / period)
    values[:cycling] += amplitude * cosines[:cycling]
    return values, peaks


def analyse(values, times, time_unit="h", options=None, **design):
    data = bc.TimeCourse.from_arrays(values, times, time_unit=time_unit, **design)
    return bc.find_cycling(data, **(options or {}))


def assert_finds(analysis, cycling=100, at_least=95):
    called = analysis.genes["cycling"].to_numpy()
    assert called[:cycling].sum() >= at_least
    assert called[cycling:].sum() <= 0.12 * called.sum()


@pytest.mark.parametrize(
    "times",
    [ONE_DAY, np.repeat([2.0, 8, 14, 20], 3), np.random.default_rng(1).uniform(0, 24, 30)],
    ids=["six times", "four times", "one sample from each donor"],
)
@pytest.mark.parametrize(("unit", "per_hour"), [("h", 1), (None, 1), ("min", 60)])
def test_one_day_is_tested_at_a_day_and_says_so(times, unit, per_hour):
    values, peaks = waves(times)
    analysis = analyse(values, times * per_hour, unit)
    assert_finds(analysis)
    assert analysis.rhythm == "steady"
    assert f"a period of {24 * per_hour}" in analysis.findings[1]
    assert "was assumed" in analysis.findings[1]
    genes = analysis.genes[:100]
    errors = (genes["peak_time"] / per_hour - peaks[:100] + 12) % 24 - 12
    assert (
        errors.abs() <= (genes["peak_time_upper"] - genes["peak_time"]) / per_hour
    ).mean() > 0.88


def test_a_shorter_period_within_one_day_is_not_taken_for_a_day():
    times = np.arange(0.0, 24)
    analysis = analyse(waves(times, period=8)[0], times)
    assert analysis.genes["period"][0] == pytest.approx(8, rel=0.02)
    assert_finds(analysis)


def test_peaks_are_on_the_clock_of_the_samples_however_late_they_start():
    values, peaks = waves(TWO_DAYS)
    analysis = analyse(values, TWO_DAYS)
    assert (analysis.rhythm, analysis.genes["period"][0]) == ("steady", 24)
    assert np.abs((analysis.genes["peak_time"] - peaks + 12) % 24 - 12)[:100].mean() < 0.4


def test_a_daily_cycle_that_fades_is_a_released_culture():
    made = simulate_rhythm(2000, times=np.arange(0, 72, 3), replicates=1, sigma=0.12)
    analysis = bc.find_cycling(made.data)
    assert analysis.rhythm == "released"
    assert analysis.genes["sigma"].max() == pytest.approx(0.12, abs=0.03)
    assert bc.find_cycling(made.data, rhythm="steady").genes["sigma"].max() == 0


@pytest.mark.parametrize(
    ("times", "words"),
    [(ONE_DAY, "period of 24 h"), (np.arange(0.0, 120, 3), "periods from 12 to 80 h")],
)
def test_finding_nothing_names_the_periods_that_could_have_been_found(times, words):
    analysis = analyse(waves(times, cycling=0)[0], times)
    assert "No cycle was found" in analysis.findings[0]
    assert words in analysis.findings[0]


def test_estimates_are_those_of_weighted_harmonic_regression():
    values = waves(ONE_DAY)[0]
    values[3, [2, 7]] = np.nan
    analysis = analyse(values, ONE_DAY)
    angles = 2 * np.pi * np.outer(ONE_DAY, [1, 2]) / 24
    columns = sm.add_constant(np.c_[np.cos(angles), np.sin(angles)])
    for gene in (0, 3, 300):
        fit = sm.WLS(values[gene], columns, analysis.sample_quality["weight"], missing="drop").fit()
        found = analysis.genes.loc[gene, ["amplitude", "harmonic_amplitude"]].astype(float)
        np.testing.assert_allclose(found, np.hypot(fit.params[1:3], fit.params[3:5]), rtol=1e-5)


def test_a_twelve_hour_rhythm_is_found_beside_daily_ones():
    values = waves(TWO_DAYS, genes=12_000, cycling=2000)[0]
    values[2000:2800] += 0.6 * np.cos(2 * np.pi * TWO_DAYS / 12)
    genes = analyse(values, TWO_DAYS).genes
    found = genes["harmonic_q_value"] <= 0.05
    assert found[2000:2800].mean() >= 0.95
    assert 1 - found[2000:2800].sum() / found.sum() <= 0.075
    assert genes["cycling"][2000:2800].mean() <= 0.03


@pytest.mark.parametrize("design", [{}, {"batches": 3}, {"subjects": True}], ids=str)
def test_p_values_are_calibrated_and_agree_with_calls_and_intervals(design):
    made = simulate_rhythm(4000, **design)
    genes = bc.find_cycling(made.data).genes
    genes = genes.assign(truly=made.truth["amplitude"].to_numpy() > 0).query("status == 'ok'")
    called, quiet = genes.query("cycling"), genes.query("not truly")
    assert 0.03 <= (quiet["p_value"] <= 0.05).mean() <= 0.075
    assert len(called) >= 0.3 * genes["truly"].sum()
    assert (called["probability"] > 0.5).all()
    assert (called["amplitude_lower"] > 0).all()
    assert ((genes["amplitude_lower"] > 0) <= (genes["p_value"] < 0.05)).all()
    assert genes.sort_values("rank")["cycling"].is_monotonic_decreasing


@pytest.mark.parametrize("rhythm", ["steady", "released"])
def test_a_smallest_amplitude_of_zero_means_any_wave(rhythm):
    options = {"smallest_amplitude": 0, "rhythm": rhythm}
    assert_finds(analyse(waves(TWO_DAYS)[0], TWO_DAYS, options=options))


def test_a_batch_that_follows_the_time_of_day_is_allowed_for_and_named():
    values, late = waves(ONE_DAY)[0], ONE_DAY + np.tile([0, 0, 4], 6) >= 12
    values += np.outer(np.random.default_rng(2).normal(0, 0.7, 600), late)
    columns = {"batch": np.where(late, "b", "a"), "cage": list("xyz") * 6}
    analysis = analyse(values, ONE_DAY, columns=columns)
    assert_finds(analysis, at_least=85)
    assert "'batch' follows the time of day" in str(analysis)
    assert "Not used from the sample sheet: 'cage'" in str(analysis)


def test_subjects_have_their_own_levels_and_times():
    subjects = np.repeat(np.arange(5), 6)
    times = np.tile(np.arange(0.0, 24, 4), 5) + subjects * 0.7
    values = waves(times, amplitude=0.5)[0]
    values += np.random.default_rng(3).normal(0, 2, (600, 5))[:, subjects]
    assert_finds(analyse(values, times, columns={"subject": subjects + 1}))


def test_a_failed_library_is_left_out_and_named():
    data = simulate_rhythm(2000).data
    counts = data.counts.copy()
    counts[:, 4] = np.random.default_rng(0).binomial(counts[:, 4].astype(int), 0.001)
    failed = bc.find_cycling(bc.TimeCourse.from_arrays(counts, data.times, transform="counts"))
    kept = np.arange(18) != 4
    without = bc.TimeCourse.from_arrays(counts[:, kept], data.times[kept], transform="counts")
    assert failed.sample_quality["status"][4] == "left out"
    assert f"'{failed.given.samples[4]}'" in str(failed)
    pd.testing.assert_frame_equal(failed.genes, bc.find_cycling(without).genes)


def two_groups(control, other, times=ONE_DAY):
    labels = np.repeat(["knockout", "wt"], len(times))
    return analyse(np.c_[other, control], np.r_[times, times], environments=labels)


@pytest.mark.parametrize("delay", [3, 12])
def test_a_moved_clock_is_a_shift_of_every_gene(delay):
    analysis = two_groups(waves(ONE_DAY)[0], waves(ONE_DAY, delay=delay, seed=1)[0])
    assert set(analysis.changes["environment"]) == {"wt"}
    assert (analysis.changes["change"][:100] == "shifted").mean() >= 0.9
    (test,) = analysis.tests.query("test == 'same_phase'").itertuples()
    assert test.p_value < 1e-6
    assert abs(test.effect) == pytest.approx(delay / 24, abs=2 * (test.upper - test.effect))
    assert test.upper - test.lower < 0.02


@pytest.mark.parametrize("times", [ONE_DAY, TWO_DAYS], ids=["one day", "two days"])
def test_a_knockout_loses_its_rhythms_and_changes_its_levels(times):
    knockout = waves(times, cycling=0, seed=1)[0]
    knockout[200:250] += 1
    changes = two_groups(waves(times)[0], knockout, times).changes
    assert (changes["change"][:100] == "lost").mean() >= 0.9
    assert (changes["change"][100:] != "undecided").sum() <= 10
    assert (changes["level_q_value"][200:250] <= 0.05).all()
    assert changes["level_change"][200:250].mean() == pytest.approx(1, abs=0.05)
    assert (changes["level_q_value"] <= 0.05).sum() <= 58


def test_two_equal_groups_show_no_change():
    analysis = two_groups(waves(ONE_DAY)[0], waves(ONE_DAY, seed=1)[0])
    assert (~analysis.changes["change"].isin(["kept", "undecided"])).sum() <= 2
    assert "No shift is evident" in str(analysis)


def test_the_published_method_never_assumes_a_day():
    data = bc.TimeCourse.from_arrays(waves(ONE_DAY, genes=30, cycling=30)[0], ONE_DAY)
    analysis = bc.find_cycling(replace(data, time_unit="h"), model=bc.RandomPeriods.paper())
    assert analysis.rhythm == "released"
    assert analysis.fit.model.period_range is None
