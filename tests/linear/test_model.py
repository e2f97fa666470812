"""The model of single genes against limma, statsmodels and simulated truth."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import bayescycle as bc
from bayescycle.linear.model import LinearFit, fit_genes
from bayescycle.linear.quality import sample_quality, without_failed_libraries
from bayescycle.linear.regression import indicators, regress
from bayescycle.linear.terms import Adjustment

TIMES = np.repeat(np.arange(0, 24, 4.0), 2)
ANGLES = 2 * np.pi * TIMES / 24
WAVE = np.c_[np.ones(12), np.cos(ANGLES), np.sin(ANGLES), np.arange(12) % 2]


def example():
    """Genes whose variance follows their mean, with weights and, in the first 20, gaps."""
    rng = np.random.RandomState(0)  # its stream never changes
    means = rng.uniform(2, 10, (120, 1))
    sds = np.sqrt(4 / rng.chisquare(4, (120, 1))) / means
    values = means + rng.normal(0, 0.2, (120, 4)) @ WAVE.T + sds * rng.normal(size=(120, 12))
    values[np.arange(20), np.arange(20) % 12] = np.nan
    return values, rng.uniform(0.3, 2, values.shape)


def test_limmas_model_and_weights_give_limmas_coefficients_and_p_values():
    """limma.csv has every third gene, from `lmFit` and `eBayes` of limma 3.54."""
    expected, (values, weights) = pd.read_csv(Path(__file__).with_name("limma.csv")), example()
    means = np.nanmean(values, axis=1)
    for column, trend in [("p_plain", None), ("p_trend", means)]:
        fit = LinearFit.of(values, WAVE, weights=weights, trend=trend)
        np.testing.assert_allclose(fit.test([0, 1]).p_value[::3], expected[column], rtol=1e-6)
    wave = np.eye(3)[1:]
    np.testing.assert_allclose(fit.estimate(wave).values[::3], expected.iloc[:, :2], rtol=1e-6)
    # limma's F is exact only where all genes have the same weights.
    fit = LinearFit.of(values[20:], WAVE, weights=weights[0], trend=means[20:])
    np.testing.assert_allclose(fit.test(wave).p_value[1::3], expected["p_f"].dropna(), rtol=1e-6)


@pytest.mark.parametrize("subjects", [None, np.arange(12) % 3])
@pytest.mark.parametrize("rho", [None, 0.6])
def test_weights_correlation_gaps_and_subjects_agree_with_statsmodels(rho, subjects):
    values, weights = example()
    values[0, [3, 4]] = np.nan
    matrix = (rho or 0) ** np.abs(np.arange(12)[:, None] - np.arange(12))
    found = regress(values, WAVE, weights=weights, covariance=rho and matrix, subjects=subjects)
    columns = WAVE if subjects is None else np.c_[WAVE, indicators(subjects)[:, 1:]]
    estimates, unscaled = found.estimate(np.eye(4)[1:])
    for gene in (0, 7, 50):
        seen = np.isfinite(values[gene])
        sigma = (matrix / np.sqrt(np.outer(weights[gene], weights[gene])))[np.ix_(seen, seen)]
        fit = sm.GLS(values[gene, seen], columns[seen], sigma).fit()
        np.testing.assert_allclose(estimates[gene], fit.params[1:4], rtol=1e-6)
        np.testing.assert_allclose(
            unscaled[gene] * found.variances[gene], fit.cov_params()[1:4, 1:4], rtol=1e-5
        )
        assert found.df[gene] == fit.df_resid


def test_a_gene_that_lacks_a_whole_time_is_tested_on_the_others():
    values = example()[0][30:31]
    values[0, :2] = np.nan
    found = LinearFit.of(values, indicators(TIMES)).test(np.diff(np.eye(6), axis=0))
    expected = stats.f_oneway(*values[0, 2:].reshape(5, 2))
    assert found.constraints[0] == 4
    np.testing.assert_allclose([found.statistic[0], found.p_value[0]], expected, rtol=1e-4)


def split_plot(genes, rng):
    """Eight subjects, four in each of two groups, each sampled at three times."""
    subjects, times = np.repeat(np.arange(8), 3), np.tile(np.arange(3), 8)
    values = 2 * rng.normal(size=(genes, 8))[:, subjects] + rng.normal(size=(genes, 24))
    return values, indicators(3 * (subjects // 4) + times), subjects


def test_groups_of_subjects_are_compared_between_subjects():
    values, cells, subjects = split_plot(1, np.random.default_rng(0))
    fit = LinearFit.of(values, cells, subjects=subjects)
    means = values.reshape(2, 4, 3).mean(axis=-1)
    level = np.repeat([-1, 1], 3) / 3
    assert fit.test(level).p_value[0] == pytest.approx(stats.ttest_ind(*means).pvalue)
    assert fit.estimate(level).values[0, 0] == pytest.approx(np.diff(means.mean(axis=1))[0])


@pytest.mark.parametrize("kept", [slice(None), np.arange(24) % 7 != 0])
def test_a_split_plot_holds_its_level(kept):
    values, cells, subjects = split_plot(20_000, np.random.default_rng(1))
    values += cells @ [0, 5, 9, 0, 5, 9]
    fit = LinearFit.of(values[:, kept], cells[kept], subjects=subjects[kept])
    found = fit.test(np.c_[-np.eye(3), np.eye(3)])
    assert (found.constraints == 3).all()
    assert np.mean(found.p_value < 0.05) == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("nested", [False, True])
def test_fitting_the_null_columns_gives_the_test_of_the_contrasts(nested):
    rng = np.random.default_rng(3)
    values, cells, subjects = split_plot(200, rng)
    values[rng.random(values.shape) < 0.15] = np.nan
    values[:20, cells[:, 0] > 0] = np.nan
    fit = LinearFit.of(
        values,
        np.c_[cells, rng.normal(size=24)],
        weights=rng.uniform(0.3, 2, values.shape),
        subjects=subjects if nested else None,
    )
    contrasts = np.c_[-np.eye(3), np.eye(3)]
    quick, plain = fit.test(contrasts, cells[:, :3] + cells[:, 3:]), fit.test(contrasts)
    np.testing.assert_array_equal(quick.constraints, plain.constraints)
    np.testing.assert_allclose(quick.p_value, plain.p_value, rtol=1e-3)


def test_many_sparse_and_redundant_columns_agree_with_dense_algebra():
    rng = np.random.default_rng(4)
    cells, subjects = np.repeat(np.arange(80), 3), np.arange(240) // 12 * 3 + np.arange(240) % 3
    columns = np.c_[indicators(cells), indicators(subjects), rng.normal(size=240)]
    values, weights = rng.normal(size=(3, 240)), rng.uniform(0.3, 2, (3, 240))
    found, rows = regress(values, columns, weights=weights), np.diff(np.eye(141)[:4], axis=0)
    estimates, unscaled = found.estimate(rows)
    for gene, own in enumerate(weights):
        inverse = np.linalg.pinv(columns.T * own @ columns, rtol=1e-10)
        expected = rows @ inverse @ columns.T @ (own * values[gene])
        np.testing.assert_allclose(estimates[gene], expected, atol=1e-7)
        np.testing.assert_allclose(unscaled[gene], rows @ inverse @ rows.T, atol=1e-7)
    assert (found.df == 240 - np.linalg.matrix_rank(columns)).all()


def counts(depths, noise, genes=3000):
    rng = np.random.default_rng(2)
    means = np.exp(rng.normal(5, 1.5, (genes, 1)) + noise * rng.normal(size=(genes, 12)))
    return bc.TimeCourse.from_arrays(rng.poisson(means * depths), TIMES, transform="counts")


def test_weights_find_noisy_samples_and_keep_the_level_with_unequal_depths():
    noise = np.where(np.arange(12) == 4, 0.6, 0.2)
    fit, weights = fit_genes(counts(np.geomspace(0.1, 2, 12), noise).usable, WAVE)
    assert weights.samples[4] < 0.35
    assert np.delete(weights.samples, 4) == pytest.approx(1, abs=0.35)
    assert np.mean(fit.test(np.eye(3)[1:]).p_value < 0.05) == pytest.approx(0.05, abs=0.015)


def test_a_failed_library_is_left_out_as_if_it_had_never_been_read():
    data = counts(np.where(np.arange(12) == 5, 0.001, 1), 0.2)
    kept, others = without_failed_libraries(data), np.arange(12) != 5
    by_hand = bc.TimeCourse.from_arrays(data.counts[:, others], TIMES[others], transform="counts")
    np.testing.assert_array_equal(kept.values, by_hand.values)
    assert data.samples[5] in kept.warnings[-1]
    table = sample_quality(data, kept, np.ones(11))
    assert list(table["status"] == "left out") == list(~others)


def adjustment(adjust=None, **columns):
    data = bc.TimeCourse.from_arrays(example()[0], TIMES, columns=columns)
    return Adjustment.of(data.adjusted_for(adjust).sample_table)


def test_batches_and_subjects_are_used_and_other_columns_are_named():
    sheet = {"Batch": [1, 2, 3] * 4, "donor": list("ab") * 6, "age": range(12), "site": ["x"] * 12}
    found = adjustment(**sheet)
    assert (found.terms["Batch"].shape, found.subject_column) == ((12, 2), "donor")
    assert found.unused == ("age",)
    assert adjustment(["AGE"], **sheet).terms["age"].shape == (12, 1)
    assert adjustment("none", **sheet).unused == ("Batch", "donor", "age")
    with pytest.raises(bc.InputError, match="not a column"):
        adjustment("agee", **sheet)
    with pytest.raises(bc.InputError, match="holds numbers"):
        adjustment("age", age=[*range(11), None])


@pytest.mark.parametrize(
    ("batch", "words", "columns"),
    [(TIMES < 12, "partly confounded", 1), (TIMES, "completely confounded", 3)],
)
def test_a_confounded_batch_is_named(batch, words, columns):
    found = adjustment(batch=batch)
    assert words in found.notes(WAVE[:, :3], "the time of day")[1]
    assert found.beside(WAVE[:, :3]).shape[1] == columns


@pytest.mark.parametrize(
    "names", [["wt", "a", "ko"], ["Wild type", "Cry"], ["BmWt", "CrWt", "BmKo"], ["a", "b"]]
)
def test_controls_come_first(names):
    environments = np.resize(names, 12)
    data = bc.TimeCourse.from_arrays(example()[0], TIMES, environments=environments)
    assert list(data.with_reference().environment_names) == names
