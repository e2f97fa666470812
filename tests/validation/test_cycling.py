from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import bayescycle as bc

YEAST = ["yeast_alpha", "yeast_cdc15", "yeast_rnaseq_counts"]


@pytest.fixture(scope="module")
def folder(public):
    return public / "cycle"


def estimate(analysis, parameter="period"):
    return analysis.culture.set_index("parameter").loc[parameter, "estimate"]


def side_by_side(folder, *names):
    frames = [pd.read_csv(folder / f"{name}.csv.gz", index_col=0) for name in names]
    table = pd.concat(frames, axis=1, keys=names, join="inner")
    environments, times = zip(*table.columns, strict=True)
    return bc.TimeCourse.from_arrays(
        table.to_numpy(), np.array(times, float), genes=table.index, environments=environments
    )


def test_the_published_procedure_on_the_hela_markers(folder):
    data = bc.read(folder / "hela_markers.csv.gz")
    analysis = bc.find_cycling(data, model=bc.RandomPeriods.paper())
    assert estimate(analysis) == pytest.approx(14.47, abs=0.005)
    assert estimate(analysis, "sigma") == pytest.approx(0.070, abs=0.0005)
    expected = pd.read_csv(folder / "hela_markers.least_squares.csv", index_col=0)
    columns = ["amplitude", "period", "sigma", "phase", "intercept", "slope", "sse"]
    fits = analysis.gene_fits.set_index("gene").loc[expected.index, columns]
    np.testing.assert_allclose(fits, expected, atol=1e-4)
    assert bc.find_cycling(data).genes["cycling"].sum() >= 16


def test_hela_without_markers(folder):
    analysis = bc.find_cycling(bc.read(folder / "hela.csv.gz"))
    annotation = pd.read_csv(folder / "hela.annotation.csv", index_col=0)
    called = annotation.loc[analysis.genes.query("cycling")["gene"]]
    print(analysis, called[["in_1134", "yeast_control"]].sum().to_dict())
    assert 13.8 <= estimate(analysis) <= 15.2
    assert called["in_1134"].sum() >= 230
    assert called["yeast_control"].sum() <= 1


def test_yeast_ranks_known_genes_and_finds_its_period_unaided(folder):
    markers = (folder / "yeast.markers.txt").read_text().split()
    known = (folder / "yeast.known_periodic.txt").read_text().split()
    areas = []
    for name in YEAST:
        data, raw = (
            bc.read(folder / f"{name}.csv.gz"),
            pd.read_csv(folder / f"{name}.csv.gz", index_col=0),
        )
        analysis, unaided = bc.find_cycling(data, markers), bc.find_cycling(data)
        scored = ~raw.index.isin(markers) & (raw.isna().mean(axis=1) <= 0.25)
        if data.transform == "counts":
            scored &= (raw >= 10).mean(axis=1) >= 0.25
            assert 0.1 <= analysis.genes["cycling"].mean() <= 0.45
        genes = analysis.genes[scored.to_numpy()]
        areas.append(roc_auc_score(genes["gene"].isin(known), -genes["rank"]))
        print(name, f"AUC {areas[-1]:.3f}", analysis, unaided, sep="\n")
        assert estimate(unaided) == pytest.approx(estimate(analysis), rel=0.1)
    assert np.mean(areas) >= 0.905


def test_the_liver_keeps_a_circadian_period(folder):
    analysis = bc.find_cycling(bc.read(folder / "liver_circadian.csv.gz"))
    print(analysis)
    assert 23 <= estimate(analysis) <= 25


@pytest.mark.parametrize("name", ["hela", "yeast_alpha", "yeast_cdc15", "liver_circadian"])
def test_shuffled_samples_show_no_cycle(folder, name):
    data, rng = bc.read(folder / f"{name}.csv.gz"), np.random.default_rng(7)
    for _ in range(2):
        shuffled = replace(data, values=data.values[:, rng.permutation(len(data.times))])
        assert not any(bc.find_cycling(shuffled).cycles.values())


@pytest.mark.parametrize("name", ["fission", "influenza500", "gasch_starvation"])
def test_responses_to_stress_show_no_cycle(public, name):
    files = [
        public / "environments" / f"{name}.{end}" for end in ("expression.csv.gz", "samples.csv")
    ]
    data = bc.read(files[0], samples=files[1])
    parts = [data.environment(environment) for environment in data.environment_names]
    results = [bc.find_cycling(part).cycles for part in parts if len(set(part.times)) >= 6]
    assert results
    assert not any(any(cycles.values()) for cycles in results)


def test_two_ways_of_synchronising_yeast_agree_on_phases(folder):
    analysis = bc.find_cycling(side_by_side(folder, "yeast_alpha", "yeast_cdc15"))
    both = analysis.changes.query("cycling and other_cycling")
    close = (both["relative_shift"].abs() <= 1 / 6).mean()
    print(analysis, len(both), close)
    np.testing.assert_allclose(estimate(analysis), [62, 114], rtol=0.05)
    assert len(both) >= 50
    assert close >= 0.9


def test_the_cyclin_mutant_loses_clb2(folder):
    analysis = bc.find_cycling(
        side_by_side(folder, "yeast_cyclin_mutant", "yeast_cyclin_wt"), reference="yeast_cyclin_wt"
    )
    (clb2,) = analysis.changes[analysis.changes["gene"].str.startswith("CLB2_")].itertuples()
    print(analysis, clb2)
    assert clb2.environment == "yeast_cyclin_wt"
    assert clb2.amplitude_ratio < 0.35
    assert clb2.change == "lost"
