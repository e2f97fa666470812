"""Steady rhythms, batches, a second harmonic and a flexible baseline."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares as scipy_least_squares

import bayescycle as bc
from bayescycle.curves.quadrature import wave
from bayescycle.periods.estimation.baseline import flexible_baseline
from bayescycle.periods.estimation.mode import least_squares
from bayescycle.studies.cultures import hela_markers, simulate_culture

DAILY = bc.RandomPeriods(rhythm="steady", period_range=(24, 24))
PHASES = np.linspace(0.3, 6, 8)


def daily(times, noise=0.1):
    times = np.asarray(times, float)
    values = 5 + np.cos(2 * np.pi * times / 24 + PHASES[:, None])
    values += noise * np.random.default_rng(0).normal(size=values.shape)
    return bc.TimeCourse.from_arrays(values, times, genes=list("abcdefgh"), transform="none")


def with_batches(data, labels):
    shifts = np.random.default_rng(1).normal(size=(len(data.genes), labels.max() + 1))
    sheet = {"batch": labels.astype(str).astype(object)}
    return replace(data, values=data.values + shifts[:, labels], sheet=sheet)


@pytest.mark.parametrize(
    "times",
    [np.repeat([0, 6, 12, 18], 3), np.random.default_rng(0).uniform(0, 24, 20)],
    ids=["four times", "donors"],
)
def test_a_steady_rhythm_of_known_period_is_a_cosinor(times):
    data = daily(times)
    genes = replace(DAILY, shared_noise=False).fit(data).genes
    angles = 2 * np.pi * data.times / 24
    columns = np.c_[np.ones(len(angles)), np.cos(angles), -np.sin(angles)]
    level, cosine, sine = np.linalg.lstsq(columns, data.values.T)[0]
    expected = np.c_[level, np.hypot(cosine, sine), np.arctan2(sine, cosine) % (2 * np.pi)]
    np.testing.assert_allclose(genes[["intercept", "amplitude", "phase"]], expected, atol=2e-3)
    assert not genes[["slope", "slope_lower", "slope_upper"]].any(axis=None)


def test_a_lost_sample_does_not_disqualify_a_lone_gene():
    data = daily([20, 26, 32, 38, 44, 56, 62], noise=0.02).select("a")
    fit = bc.RandomPeriods(period_range=(20, 28)).fit(data)
    assert fit.summary().loc["period", "estimate"] == pytest.approx(24, abs=0.3)


def test_batches_are_allowed_for_and_saved(tmp_path):
    clean = daily(np.repeat(np.arange(0, 48, 4), 2))
    data = with_batches(clean, (clean.times >= 18).astype(int))
    model = bc.RandomPeriods(rhythm="steady", period_range=(20, 28))
    fit, ignoring = model.fit(data), model.fit(data.adjusted_for("none"))
    assert np.abs(fit.genes["amplitude"] - 1).max() < 0.1
    assert fit.genes["noise"].max() < 0.15 < ignoring.genes["noise"].mean()
    assert fit.parameter_count == ignoring.parameter_count + 8
    fit.save(tmp_path / "fit.nc")
    assert bc.load(tmp_path / "fit.nc").curves.equals(fit.curves)
    assert bc.RandomPeriods.paper().fit(data).cultures[0].problem.terms.is_papers


@pytest.mark.parametrize("period_range", [(24, 24), (20, 28)])
def test_a_batch_for_each_time_leaves_the_wave_to_the_curve(period_range):
    clean = daily(np.repeat(np.arange(0, 24, 4), 3))
    data = replace(clean, sheet={"batch": clean.times.astype(str).astype(object)})
    genes = replace(DAILY, period_range=period_range).fit(data).genes
    assert (genes["amplitude_lower"] > 0.7).all()


def skewed_culture():
    data = simulate_culture(hela_markers()[:6], missing=0.05).data
    harmonic = (0.3 * np.exp(1j * PHASES[:6, None]) * wave(data.times, 14.42 / 2, 0.073)).real
    return replace(data, values=data.values + harmonic)


def test_a_second_harmonic_is_recovered():
    fit = bc.RandomPeriods(harmonics=2).fit(skewed_culture())
    rows = fit.summary().filter(like="harmonic", axis=0)
    assert (np.abs(rows["estimate"] - np.r_[np.full(6, 0.3), PHASES[:6]]) < 3 * rows["se"]).all()
    assert fit.aic < bc.RandomPeriods().fit(skewed_culture()).aic
    assert fit.tests["p_value"].between(0, 1).all()


def test_least_squares_with_a_harmonic_agrees_with_a_general_optimiser():
    (problem,) = bc.RandomPeriods(harmonics=2)._problems(skewed_culture().take(np.array([0])))
    times, (values,) = problem.observations.times, problem.observations.values

    def misses(x):
        first, second = wave(times, x[0], x[1]), wave(times, x[0] / 2, x[1])
        waves = x[2] * np.exp(1j * x[3]) * first + x[6] * np.exp(1j * x[7]) * second
        return np.nan_to_num(values - x[4] - x[5] * times - waves.real)

    (curve,), (sse,) = least_squares(problem, values[None])
    assert sse == pytest.approx((misses(curve) ** 2).sum())
    assert sse == pytest.approx(2 * scipy_least_squares(misses, curve).cost, rel=1e-3)


def test_four_times_cannot_show_a_harmonic():
    with pytest.raises(bc.InputError, match="cannot show a second harmonic"):
        replace(DAILY, harmonics=2).fit(daily(np.repeat([0, 6, 12, 18], 3)))


def test_only_a_long_series_of_three_cycles_has_a_flexible_baseline():
    times = np.linspace(0, 120, 200)
    columns = np.c_[np.ones(200), (times - 60) / times.std(), flexible_baseline(times, 24)]
    np.testing.assert_allclose(columns.T @ columns / 200, np.eye(6), atol=1e-9)
    assert flexible_baseline(times, 50).shape == (200, 0)
    assert flexible_baseline(times[::4], 24).shape == (50, 0)


@pytest.mark.parametrize(("period", "bend"), [(26.0, 4.0), (70.0, 0.0)])
def test_a_bent_baseline_is_told_from_a_slow_wave(period, bend):
    gene = hela_markers()[:1].assign(amplitude=1.0, noise=0.1)
    data = simulate_culture(gene, period=period, times=np.linspace(0, 120, 241)).data
    data = replace(data, values=data.values + bend * np.sin(data.times / 25))
    assert bc.RandomPeriods().fit(data).culture["estimate"][0] == pytest.approx(period, rel=0.02)
