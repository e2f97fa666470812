import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import bayescycle as bc
from bayescycle.studies.counts import simulate_counts
from bayescycle.studies.vein_grafts import PAPER_TIMES, simulate_vein_grafts
from tests.report.examples import header, run

COLUMNS = {
    "genes": "gene status cluster probability",
    "clusters": "cluster proportion se genes",
    "curves": "cluster environment time estimate lower upper",
    "selection": "clusters",
    "tests": "test cluster other_cluster environment other_environment effect statistic p_value "
    "q_value method",
}
QUICK = ("--clusters", 2, "--mean", "legendre:2", "--covariance", "ar1", "--noise", "gaussian")


def assert_has_every_file(out):
    for name, columns in COLUMNS.items():
        assert header(out / f"{name}.csv")[: len(columns.split())] == columns.split()
    assert all((out / name).stat().st_size for name in ("report.html", "fit.nc", "run.json"))


@pytest.fixture(scope="module")
def grafts():
    return simulate_vein_grafts(500, times=PAPER_TIMES, replicates=3, noise=0.25)


@pytest.fixture(scope="module")
def out(grafts, tmp_path_factory):
    return run("cluster", grafts.data, tmp_path_factory.mktemp("cluster"))


def test_the_tables_hold_the_simulated_truth(out, grafts):
    assert_has_every_file(out)
    genes = pd.read_csv(out / "genes.csv")
    assert list(genes["gene"]) == list(grafts.data.genes)
    assert adjusted_rand_score(grafts.labels, genes["cluster"]) > 0.9
    tests = pd.read_csv(out / "tests.csv")
    assert set(tests["test"]) == {"environment", "interaction", "same_curve", "related_curve"}


def test_the_saved_fit_is_the_one_in_the_tables(out):
    fit = bc.load(out / "fit.nc")
    np.testing.assert_allclose(
        fit.summary()["estimate"], pd.read_csv(out / "summary.csv")["estimate"]
    )
    np.testing.assert_allclose(fit.tests["p_value"], pd.read_csv(out / "tests.csv")["p_value"])


def test_the_lists_hold_the_genes_of_each_cluster_that_respond(out):
    genes = pd.read_csv(out / "genes.csv")
    for cluster, members in genes[genes["responds"]].groupby("cluster")["gene"]:
        assert set((out / f"gene_lists/cluster_{cluster}.txt").read_text().split()) == set(members)
    assert (out / "gene_lists/background.txt").read_text().split() == list(genes["gene"])


def test_python_gives_the_same_tests_and_groups_of_genes(out):
    data = bc.read(out.parent / "data.csv", out.parent / "sheet.csv")
    found, genes = bc.find_differences(data), pd.read_csv(out / "genes.csv")
    written = pd.read_csv(out / "gene_tests.csv")
    columns = "gene test environment other_environment effect statistic p_value q_value rank"
    assert list(written)[:9] == columns.split()
    np.testing.assert_allclose(written["p_value"], found.tests["p_value"], rtol=1e-4)
    assert list(genes["difference_group"].notna()) == list(found.genes["differs"])
    first = min(out.glob("gene_lists/difference_group_*")).read_text().split()
    assert set(first) == set(genes["gene"][genes["difference_group"] == 1])
    assert list(pd.read_csv(out / "sample_quality.csv")["sample"]) == list(data.samples)


def test_the_findings_lead_with_the_genes_and_state_the_design(tmp_path, capsys):
    data = simulate_counts(400, times=(0, 1, 4), batches=2).data
    out = run("cluster", data, tmp_path / "default", *QUICK, "--relative-to", "reference")
    printed = capsys.readouterr().out.splitlines()
    assert "differ between 'control' and 'treatment 1'" in printed[1]
    assert "The model allows for 'batch'." in printed
    assert bc.load(out / "fit.nc").model.relative_to == "reference"
    published = run("cluster", data, tmp_path / "paper", "--paper", "--clusters", 2)
    assert not (published / "gene_tests.csv").exists()
    assert "responds" not in header(published / "genes.csv")


def test_the_findings_name_the_clusters_that_differ(out):
    differ = pd.read_csv(out / "tests.csv").query("test == 'environment' and q_value <= 0.05")
    named = f"differ between the environments: {', '.join(map(str, differ['cluster']))}."
    assert named in (out / "report.html").read_text()


@pytest.mark.parametrize("environments", [None, list("aaaabbbb")])
def test_no_distinct_groups_is_a_result(tmp_path, capsys, environments):
    values = np.random.default_rng(0).normal(size=(300, 8))
    times = [0, 1, 2, 3] * 2
    out = run(
        "cluster", bc.TimeCourse.from_arrays(values, times, environments=environments), tmp_path
    )
    assert_has_every_file(out)
    assert "No distinct groups" in capsys.readouterr().out


def test_environments_need_not_share_any_time(grafts, tmp_path):
    data = grafts.data
    times = data.times + 200 * (data.environments == "low flow")
    apart = bc.TimeCourse.from_arrays(data.values, times, environments=data.environments)
    out = run("cluster", apart, tmp_path, *QUICK)
    assert pd.read_csv(out / "tests.csv").query("test == 'environment'")["p_value"].isna().all()


@pytest.mark.parametrize("method", ["wald", "likelihood-ratio", "bootstrap"])
def test_each_form_of_test_can_be_chosen(grafts, tmp_path, capsys, method):
    options = ("--test-method", method, "--resamples", 19, "--relation", "shift")
    out = run("cluster", grafts.data, tmp_path, *QUICK, *options)
    expected = bc.load(out / "fit.nc").test_related_curve(
        method=method, relation="shift", resamples=19
    )
    written = pd.read_csv(out / "tests.csv").query("test == 'related_curve'")
    np.testing.assert_allclose(written["statistic"], expected["statistic"])
    assert "count genes as replicates" in capsys.readouterr().out


def test_families_and_numbers_are_choices_to_select_among(grafts, tmp_path):
    means = ("--mean", "bspline", "--mean", "legendre:1")
    options = ("--clusters", "2-3,5", *means, "--covariance", "sad1", "--noise", "student-t:5")
    selection = pd.read_csv(run("cluster", grafts.data, tmp_path, *options) / "selection.csv")
    tried = selection[selection["purpose"] == "groups"]
    assert set(tried["clusters"]) == {2, 3, 5}
    assert {name.partition(":")[0] for name in tried["mean"]} == {"bspline", "legendre"}
    assert set(tried["noise"]) == {"student-t:5"}


def test_paper_is_the_published_model(grafts, tmp_path):
    out = run("cluster", grafts.data, tmp_path, "--paper", "--clusters", 2)
    assert bc.load(out / "fit.nc").model == bc.EnvironmentMixture.paper(2)
    assert set(pd.read_csv(out / "tests.csv")["method"]) == {"likelihood-ratio"}


def test_covariates_and_the_reference_reach_the_fit(grafts, tmp_path):
    lengths = pd.DataFrame({"gene": grafts.data.genes, "length": np.arange(500) % 7})
    lengths[1:].to_csv(tmp_path / "lengths.csv", index=False)
    options = ("--covariates", tmp_path / "lengths.csv", "--reference", "low flow")
    out = run("cluster", grafts.data, tmp_path, *QUICK, *options)
    assert pd.read_csv(out / "summary.csv")["parameter"].str.startswith("effect[length").any()
    assert pd.read_csv(out / "genes.csv")["status"][0] == "no covariates"
    assert pd.read_csv(out / "tests.csv")["environment"][0] == "low flow"
    assert len(json.loads((out / "run.json").read_text())["input_sha256"]) == 3


def test_bayes_adds_the_posterior_and_its_tests(grafts, tmp_path, capsys):
    options = ("--bayes", "--draws", 50, "--tune", 50, "--smallest-difference", 5)
    out = run("cluster", grafts.data, tmp_path, *QUICK, *options)
    assert str(bc.load(out / "posterior.nc").verdict) in capsys.readouterr().out
    assert (pd.read_csv(out / "posterior_tests.csv")["probability"] == 0).all()
    assert "in none of" in (out / "report.html").read_text(encoding="utf-8")
    assert header(out / "posterior_curves.csv") == header(out / "curves.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--mean", "cubic"), "Choose from"),
        (("--clusters", 0), "give from 1"),
        (("--smallest-difference", 1), "needs --bayes"),
    ],
)
def test_bad_input_gets_one_message_and_no_folder(grafts, tmp_path, capsys, options, message):
    assert not run("cluster", grafts.data, tmp_path, *options, status=2).exists()
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize("text", ["many", "8-2", "2,,3"])
def test_a_bad_number_of_clusters_is_refused(grafts, tmp_path, capsys, text):
    with pytest.raises(SystemExit, match="2"):
        run("cluster", grafts.data, tmp_path, "--clusters", text)
    assert "choices like 2-12" in capsys.readouterr().err
