import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.data.transforms import choose_transform, size_factors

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
    "log2 of proteins": (lambda r, n: np.log2(abundances(r, n)) + 20, "none"),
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


def test_undetected_proteins_are_not_far_below_the_rest():
    values = abundances(np.random.default_rng(0), 500) * 1e6
    values[values < np.quantile(values, 0.1)] = 0
    logs = read(values).values
    assert logs[values > 0].min() - logs.min() < 1.5


@pytest.mark.parametrize("transform", ["counts", "log2", "sqrt"])
def test_a_transform_that_cannot_apply_is_refused(transform):
    with pytest.raises(bc.InputError, match="'none'"):
        read([[-1.0, 0.5, -0.2], [0.3, -2, 1]], transform=transform)


def test_cycle_thresholds_are_negated(read):
    data = read("gene,0,4,8\nPer2,24,22,25\n", transform="ct")
    assert data.values.tolist() == [[-24, -22, -25]]
    assert data.take_samples(data.times > 0).status[0] == "ok"
