"""Daily rhythms in public experiments, with no option but the unit of time."""

from dataclasses import replace

import numpy as np
import pytest

import bayescycle as bc

CLOCK = ["Arntl", "Per1", "Per2", "Per3", "Cry1", "Nr1d1", "Nr1d2", "Dbp", "Tef", "Npas2"]


@pytest.fixture(scope="module")
def read(public):
    def study(name):
        files = (
            public / "rhythms" / f"{name}.{end}" for end in ("expression.csv.gz", "samples.csv")
        )
        return bc.read(*files, time_unit="h")

    return study


def called(analysis):
    return set(analysis.genes.query("cycling")["gene"])


def test_one_day_of_liver_shows_the_clock_and_shuffled_times_show_nothing(read):
    data = read("liver_diet")
    data = data.environment(data.environment_names[0])
    found = called(bc.find_cycling(data))
    assert len(found) >= 1500
    assert found >= set(CLOCK) & set(data.genes)
    order = np.random.default_rng(0).permutation(len(data.times))
    assert len(called(bc.find_cycling(replace(data, times=data.times[order])))) <= 10


def test_clock_knockouts_change_and_their_wild_types_do_not(read):
    changes = bc.find_cycling(read("liver_weger500")).changes.set_index("gene")
    changes = changes[~changes["change"].isin(["kept", "undecided"])]
    pairs = {
        frozenset(pair): rows
        for pair, rows in changes.groupby(["environment", "other_environment"])
    }
    print({tuple(pair): len(rows) for pair, rows in pairs.items()})
    assert len(pairs.get(frozenset(["BmWt", "CrWt"]), [])) <= 2
    for line in ("Bm", "Cr"):
        rows = pairs[frozenset([f"{line}Wt", f"{line}Ko"])]
        assert len(rows) >= 60
        clock = rows.loc[["Per1", "Per3", "Nr1d1", "Nr1d2"]]
        assert set(clock["environment"]) == {f"{line}Wt"}
        assert set(clock["change"]) <= {"lost", "amplitude"}
        assert (clock["amplitude_ratio"] < 1).all()


def test_one_sample_from_each_donor_shows_the_clock_of_the_brain(read):
    clock = {gene.upper() for gene in CLOCK} | {"NFIL3", "BHLHE40"}
    assert len(called(bc.find_cycling(read("human_ba11"))) & clock) >= 6


def test_the_liver_has_twelve_hour_rhythms(read):
    genes = bc.find_cycling(read("liver_hughes2009")).genes.set_index("gene")
    assert (genes.loc[["Hspa4l", "Hsph1", "Creld2"], "harmonic_q_value"] <= 0.05).all()
