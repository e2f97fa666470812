import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.data.normalisation import size_factors
from bayescycle.data.scales import choose_transform

TIMES = np.arange(24.0)


def abundances(rng, genes):
    """Linear expression: levels over four decades, a third of the genes cycling, and noise."""
    wave = np.cos(TIMES / 2 + rng.uniform(0, 7, (genes, 1))) * (rng.random((genes, 1)) < 0.3)
    return 2 ** (rng.normal(7, 2.5, (genes, 1)) + wave + rng.normal(0, 0.25, (genes, 24)))


def counts(rng, genes):
    silent = np.where(rng.random((genes, 1)) < 0.15, 0.003, 1)
    return rng.poisson(abundances(rng, genes) * silent).astype(float)


def tpm(rng, genes):
    return counts(rng, genes) / rng.uniform(10, 60, (genes, 1))


def estimated(rng, raw):
    """Half of the genes share reads with others, and get fractions of them."""
    shares = rng.random(raw.shape) ** 4 * (rng.random((len(raw), 1)) < 0.5)
    return np.round(raw + shares, 3)


def ratios(rng, genes):
    linear = abundances(rng, genes)
    return linear / np.median(linear, axis=1, keepdims=True)


KINDS = {
    "raw counts": (counts, "counts"),
    "normalised counts": (lambda r, n: counts(r, n) / r.uniform(0.6, 1.6, 24), "counts"),
    "TPM": (tpm, "log2"),
    "counts per million": (lambda r, n: 1e6 * (c := counts(r, n)) / c.sum(axis=0), "log2"),
    "fractions": (lambda r, n: abundances(r, n) / 1e7, "log2"),
    "intensities": (abundances, "log2"),
    "intensities with a floor": (lambda r, n: np.maximum(abundances(r, n), 20), "log2"),
    "less a background": (lambda r, n: abundances(r, n) + r.normal(-10, 15, (n, 24)), "log2"),
    "ratios": (ratios, "log2"),
    "log2 intensities": (lambda r, n: np.log2(abundances(r, n) + 30), "none"),
    "log10 intensities": (lambda r, n: np.log10(abundances(r, n) + 30), "none"),
    "estimated counts": (lambda r, n: estimated(r, counts(r, n)), "counts"),
    "whole intensities": (lambda r, n: np.rint(abundances(r, n) * 1e6), "log2"),
    "log2(TPM + 1)": (lambda r, n: np.log2(tpm(r, n) + 1), "none"),
    "log(counts + 1)": (lambda r, n: np.log1p(counts(r, n)), "none"),
    "log ratios": (lambda r, n: np.log2(ratios(r, n)), "none"),
    "log ratios in percent": (lambda r, n: 100 * np.log2(ratios(r, n)), "none"),
}


@pytest.mark.parametrize("genes", [60, 2000])
@pytest.mark.parametrize("kind", KINDS)
def test_the_scale_is_recognised(kind, genes):
    simulate, expected = KINDS[kind]
    chosen = [choose_transform(simulate(np.random.default_rng(seed), genes)) for seed in range(10)]
    assert chosen == [expected] * 10


def read(values, **options):
    return bc.read(pd.DataFrame(values, columns=TIMES[: np.shape(values)[1]]), **options)


def test_size_factors_by_hand():
    # The ratios to the geometric means are (1/2, 2), (1/2, 2) and (3, 1/3); a zero drops its gene.
    table = np.array([[1.0, 4], [10, 40], [90, 10], [0, 500]])
    np.testing.assert_allclose(size_factors(table), [0.5, 2])


@pytest.mark.parametrize("dropout", [0, 0.4])
@pytest.mark.parametrize("genes", [200, 2000])
def test_counts_lose_their_depth(genes, dropout):
    rng = np.random.default_rng(0)
    depth = rng.permutation(np.geomspace(0.4, 2.5, 24))
    raw = rng.poisson(abundances(rng, genes) * depth) * (rng.random((genes, 24)) >= dropout)
    data = read(raw)
    np.testing.assert_allclose(data.size_factors, depth, rtol=0.12)
    np.testing.assert_allclose(data.values, np.log2(raw / data.size_factors + 5))


@pytest.mark.parametrize("genes", [12, 150])
def test_a_panel_of_chosen_genes_keeps_its_shared_signal(genes):
    rng = np.random.default_rng(0)
    raw = rng.poisson(2 ** (rng.normal(9, 1, (genes, 1)) + np.cos(TIMES / 2)))
    assert np.ptp(read(raw).values.mean(axis=0)) > 1.8
    assert np.ptp(read(raw, transform="counts").values.mean(axis=0)) < 0.2


def test_zeros_and_negatives_stay_low_and_finite():
    rng = np.random.default_rng(0)
    for values in (tpm(rng, 500), KINDS["less a background"][0](rng, 500)):
        data = read(values)
        assert np.isfinite(data.values).all()
        assert (data.values[values <= 0] == data.values.min()).all()
        assert f"log2(x + {data.offset:g})" in str(data)


@pytest.mark.parametrize("scale", [np.rint, np.log2, np.log10, lambda x: x / 7])
def test_undetected_proteins_are_missing(scale):
    rng = np.random.default_rng(0)
    values = scale(abundances(rng, 500) * 1e6)
    undetected = rng.random(values.shape) < 0.1
    zeros, blanks = (read(np.where(undetected, code, values)) for code in (0, np.nan))
    np.testing.assert_array_equal(zeros.values, blanks.values)
    assert np.array_equal(np.isnan(zeros.values), undetected)


def test_a_gene_that_is_switched_off_keeps_its_zeros():
    raw = np.random.default_rng(0).poisson(300, (30, 24))
    raw[:2, :12] = 0
    assert np.array_equal(read(raw).counts, raw)


LINEAR = {
    "estimated counts": lambda rng, x: estimated(rng, rng.poisson(x)),
    "fractions, none zero": lambda rng, x: x + 0.01,
    "intensities with a floor": lambda rng, x: np.maximum(x, 100),
    "log2(counts + 1)": lambda rng, x: np.log2(rng.poisson(x) + 1.0),
    "log2 intensities": lambda rng, x: np.log2(x),
}


@pytest.mark.parametrize("kind", LINEAR)
def test_a_genome_loses_its_depth_whatever_its_kind(kind):
    rng = np.random.default_rng(0)
    depth = rng.permutation(np.geomspace(0.5, 2, 24))
    data = read(LINEAR[kind](rng, abundances(rng, 1000) * depth))
    np.testing.assert_allclose(data.size_factors, depth, rtol=0.1)
    high = data.values[data.values.min(axis=1) > 8]
    assert np.ptp(high.mean(axis=0)) < 0.25
    assert not data.warnings
    assert np.array_equal(data.take_samples(data.times >= 0).status, data.status)


def test_a_genome_loses_a_depth_that_follows_time():
    rng = np.random.default_rng(0)
    depth = 2 ** (0.7 * np.cos(TIMES * np.pi / 12))
    data = read(abundances(rng, 1000) * depth)
    np.testing.assert_allclose(data.size_factors, depth, rtol=0.1)
    assert "If these genes were chosen" in data.warnings[0]


def test_samples_that_were_not_made_comparable_are_reported():
    rng = np.random.default_rng(0)
    values = abundances(rng, 1000) * rng.permutation(np.geomspace(0.5, 2, 24))
    data = read(values, transform="log2")
    np.testing.assert_array_equal(data.values, np.log2(values))
    assert "leave out --transform" in data.warnings[0]
    assert "reference genes" in read(35 - np.log2(values[:20]), transform="ct").warnings[0]


def test_a_large_plate_in_one_phase_keeps_its_rhythm():
    rng, hours = np.random.default_rng(0), np.arange(96.0)
    waves = rng.uniform(0.5, 1.5, (1536, 1)) * np.cos(hours / 4 + rng.normal(0, 0.4, (1536, 1)))
    frame = pd.DataFrame(2 ** (10 + waves + rng.normal(0, 0.05, waves.shape)), columns=hours)
    assert bc.read(frame).size_factors is None


@pytest.mark.parametrize("genes", [3, 96, 754])
def test_cycle_thresholds_are_asked_about(genes):
    rng = np.random.default_rng(0)
    level = rng.uniform(18, 35, (genes, 1))
    values = level + rng.normal(0, 0.1 + (level - 18) / 30, (genes, 24))
    with pytest.raises(bc.InputError, match="give 'ct' to --transform"):
        read(values)
    np.testing.assert_array_equal(read(values, transform="ct").values, -values)


def test_a_proteome_of_logarithms_is_not_asked_about():
    assert read(np.log2(abundances(np.random.default_rng(0), 2000)) + 20).transform == "none"


@pytest.mark.parametrize("log", [np.log2, np.log])
@pytest.mark.parametrize("median", [0.03, 0.1, 0.3, 1])
def test_low_logarithms_are_not_logged_again(log, median):
    values = log(abundances(np.random.default_rng(0), 3000) * median / 128 + 1)
    try:
        outcome = read(values).transform
    except bc.InputError as error:
        outcome = str(error)
    assert outcome == "none" or "Give 'none' to --transform" in outcome


def test_tables_on_different_scales_keep_their_amplitudes():
    rng = np.random.default_rng(0)
    linear = abundances(rng, 400) * 50
    tables = {"a": rng.poisson(linear), "b": np.log2(linear)}
    frames = {name: pd.DataFrame(values, columns=TIMES) for name, values in tables.items()}
    data = bc.read(frames)
    first, second = (data.environment(name).values.std(axis=1) for name in "ab")
    assert np.median(first / second) == pytest.approx(1, abs=0.03)
    with pytest.raises(bc.InputError, match="one scale"):
        bc.read(list(frames.values()), join="replicates")
    bases = bc.read({"a": np.log10(frames["a"] + 1), "b": frames["b"]})
    assert "3.3 times as far apart" in bases.warnings[0]


@pytest.mark.parametrize("transform", ["counts", "log2", "sqrt"])
def test_a_transform_that_cannot_apply_is_refused(transform):
    with pytest.raises(bc.InputError, match="'none'"):
        read([[-1.0, 0.5, -0.2], [0.3, -2, 1]], transform=transform)


def test_cycle_thresholds_are_negated(read):
    data = read("gene,0,4,8\nPer2,24,22,25\n", transform="ct")
    assert data.values.tolist() == [[-24, -22, -25]]
    assert data.take_samples(data.times > 0).status[0] == "ok"
