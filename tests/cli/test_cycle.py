import hashlib
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from tests.report.examples import MARKERS, culture, header, join, run

COLUMNS = {
    "culture": "environment parameter estimate lower upper",
    "genes": "gene environment status cycling rank probability q_value amplitude phase peak_time",
    "gene_fits": "gene environment amplitude period sigma phase intercept slope sse",
    "tests": "test environment other_environment",
    "changes": "gene environment other_environment change",
}
NAMED = ("--markers", ",".join(MARKERS))


def assert_has_every_file(out):
    for name, columns in COLUMNS.items():
        assert header(out / f"{name}.csv")[: len(columns.split())] == columns.split()
    assert all((out / name).stat().st_size for name in ("report.html", "fit.nc", "run.json"))


@pytest.fixture(scope="module")
def simulated():
    made = culture()
    values = made.data.values.copy()
    values[-1] = 1.0
    return replace(made, data=replace(made.data, values=values))


@pytest.fixture(scope="module")
def out(simulated, tmp_path_factory):
    return run("cycle", simulated.data, tmp_path_factory.mktemp("cycle"), *NAMED, "--seed", 3)


def test_the_tables_hold_the_simulated_truth(out, simulated):
    assert_has_every_file(out)
    estimates = pd.read_csv(out / "culture.csv").set_index("parameter")["estimate"]
    assert estimates["period"] == pytest.approx(14.42, abs=0.3)
    genes = pd.read_csv(out / "genes.csv")
    assert list(genes["gene"]) == list(simulated.data.genes)
    assert genes["status"].iloc[-1] == "constant"
    assert np.mean(genes["cycling"] == (simulated.truth["amplitude"] > 0).to_numpy()) > 0.93
    assert pd.read_csv(out / "changes.csv").empty


def test_the_saved_fit_is_the_one_in_the_tables(out):
    period = pd.read_csv(out / "culture.csv")["estimate"][0]
    assert bc.load(out / "fit.nc").summary().loc["period", "estimate"] == pytest.approx(period)


def test_the_run_is_recorded(out):
    record, data = json.loads((out / "run.json").read_text()), out.parent / "data.csv"
    assert (record["seed"], record["options"]["markers"]) == (3, NAMED[1])
    assert record["versions"]["bayescycle"] == bc.__version__
    assert record["versions"]["numpy"] == np.__version__
    assert record["input_sha256"][str(data)] == hashlib.sha256(data.read_bytes()).hexdigest()
    assert len(record["input_sha256"]) == 2


def test_the_lists_hold_the_calls_and_the_analysed_genes(out):
    genes = pd.read_csv(out / "genes.csv")
    called = genes[genes["cycling"]].sort_values("rank")["gene"]
    assert (out / "gene_lists/cycling.txt").read_text().split() == list(called)
    assert (out / "gene_lists/background.txt").read_text().split() == list(genes["gene"][:-1])


def test_a_second_run_writes_the_same_page_and_figures(out, simulated, tmp_path):
    again = run("cycle", simulated.data, tmp_path, *NAMED, "--seed", 3)
    figures = {"culture", "heat_map", "phase_wheel", "markers", "top_genes"}
    figures |= {"samples", "samples_next", "sample_weights", "core_cell_cycle"}
    assert {path.stem for path in (out / "figures").iterdir()} == figures
    for name in ("report.html", "genes.csv", "figures/heat_map.svg"):
        assert (again / name).read_bytes() == (out / name).read_bytes()


@pytest.mark.parametrize("options", [(), ("--markers", "gene1,gene2,gene3", "--bayes")])
def test_no_cycle_is_a_result(tmp_path, capsys, options):
    noise = np.random.default_rng(0).normal(size=(200, 24))
    out = run("cycle", bc.TimeCourse.from_arrays(noise, range(24)), tmp_path, *options)
    assert_has_every_file(out)
    assert not pd.read_csv(out / "genes.csv")["cycling"].any()
    printed = capsys.readouterr().out
    assert "No cycle was found" in printed
    assert ("No posterior was sampled" in printed) == ("--bayes" in options)


def test_cultures_are_compared_from_the_reference(tmp_path):
    data = join(drug=culture(period=17, seed=1).data, wt=culture(seed=2).data)
    out = run("cycle", data, tmp_path, *NAMED, "--reference", "wt")
    test = pd.read_csv(out / "tests.csv").set_index("test").loc["same_period"]
    assert (test["environment"], test["other_environment"]) == ("wt", "drug")
    assert test["effect"] == pytest.approx(17 - 14.42, abs=0.6)
    assert set(pd.read_csv(out / "changes.csv")["environment"]) == {"wt"}
    assert (out / "figures/phase_against_phase_1_2.svg").exists()
    assert (out / "gene_lists/cycling_2_drug.txt").exists()


def test_one_culture_may_lack_a_cycle(tmp_path, capsys):
    live = culture(seed=2).data
    flat = replace(live, values=np.random.default_rng(1).normal(0, 0.2, live.values.shape))
    out = run("cycle", join(a=flat, b=live), tmp_path, *NAMED)
    assert "a: No cycle was found" in capsys.readouterr().out
    assert (pd.read_csv(out / "changes.csv")["change"] == "gained").sum() >= len(MARKERS)


def test_the_published_procedure_takes_wider_templates(simulated, tmp_path):
    options = ("--paper", "--template-periods", 10, 20, "--template-cutoff", 0.6, "--resamples", 19)
    out = run("cycle", simulated.data, tmp_path, *NAMED, *options)
    genes = pd.read_csv(out / "genes.csv")
    assert genes["cycling"].equals(genes["score"] >= 0.6)
    assert {10, 20} <= set(genes["period"])
    assert pd.read_csv(out / "tests.csv")["p_value"].min() == pytest.approx(1 / 20)
    assert "≤ 0.05" in (out / "report.html").read_text(encoding="utf-8")


def test_options_reach_the_model_and_the_screen(simulated, tmp_path):
    options = ("--period", 12, 13, "--no-attenuation", "--noise", "student-t")
    out = run("cycle", simulated.data, tmp_path, *NAMED, *options, "--smallest-amplitude", 0.5)
    expected = bc.RandomPeriods(period_range=(12, 13), attenuation=False, noise="student-t")
    assert bc.load(out / "fit.nc").model == expected
    assert pd.read_csv(out / "genes.csv")["smallest_amplitude"][0] == 0.5


def test_bayes_adds_the_posterior_and_never_hides_a_bad_verdict(simulated, tmp_path, capsys):
    options = ("--bayes", "--draws", 60, "--tune", 100, "--chains", 2)
    out = run("cycle", simulated.data, tmp_path, *NAMED, *options)
    posterior = bc.load(out / "posterior.nc")
    assert posterior.idata.posterior["period"].shape[:2] == (2, 60)
    assert pd.read_csv(out / "posterior_culture.csv")["estimate"][0] == pytest.approx(
        14.42, abs=0.3
    )
    assert "Warning: Do not trust this posterior" in capsys.readouterr().out
    assert "Do not trust this posterior" in (out / "report.html").read_text()
    assert json.loads((out / "run.json").read_text())["sampling"]["converged"] is False
    run("cycle", simulated.data, tmp_path, *NAMED)
    assert not list(out.rglob("posterior*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--markers", "PCNAA"), "did you mean 'PCNA'"),
        (("--period", 20, 10), "low then high"),
        (("--paper", "--noise", "student-t"), "Gaussian noise"),
        (("--draws", 10), "--draws needs --bayes"),
        (("--reference", "control"), "no environment 'control'"),
    ],
)
def test_bad_input_gets_one_message_and_no_folder(simulated, tmp_path, capsys, options, message):
    assert not run("cycle", simulated.data, tmp_path, *options, status=2).exists()
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize("options", [("--fdr", 5), ("--fdr", "nan"), ("--seed", -1)])
def test_a_bad_number_is_refused(simulated, tmp_path, capsys, options):
    with pytest.raises(SystemExit, match="2"):
        run("cycle", simulated.data, tmp_path, *options)
    assert f"got '{options[1]}'" in capsys.readouterr().err


@pytest.mark.parametrize(("report", "other"), [("cycle", "mixture"), ("cluster", "periods")])
def test_neither_report_imports_the_other_job(report, other):
    code = f"import sys, bayescycle.report.{report}; assert 'bayescycle.{other}' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_command_imports_neither_the_sampler_nor_pyplot(out, tmp_path):
    arguments = ["cycle", str(out.parent / "data.csv"), "--samples", str(out.parent / "sheet.csv")]
    code = (
        "import sys, bayescycle as bc; from bayescycle.cli.main import main\n"
        "bc.find_cycling, bc.EnvironmentMixture; assert 'matplotlib' not in sys.modules\n"
        f"assert main({[*arguments, *NAMED, '--out', str(tmp_path)]}) == 0\n"
        "assert not {'pymc', 'pytensor', 'arviz', 'matplotlib.pyplot'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
