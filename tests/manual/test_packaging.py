"""The package installs cleanly, with the newest dependencies, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

pytestmark = pytest.mark.manual

ROOT = Path(__file__).parents[2]
SAMPLING = """
import bayescycle as bc

culture = bc.RandomPeriods().sample(bc.studies.simulate_culture().data)
made = bc.studies.simulate_vein_grafts(1000, noise=0.25, missing=0.02, replicates=2)
mixture = bc.EnvironmentMixture(8, "legendre:3", "ar1").sample(made.data)
assert culture.verdict.converged and mixture.verdict.converged
print(culture.summary().loc["period", "estimate"])
print(mixture.clusters["proportion"].max() - made.proportions.max())
"""


def run(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments):
    # `uv run` names its own executable in UV.
    return run(os.environ.get("UV", "uv"), *arguments, cwd=ROOT)


def wheel(folder):
    """Build the source archive, and the wheel from that."""
    uv("build", "--python", sys.executable, "--out-dir", folder)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Commit the working tree to a new repository, so that uncommitted changes are tested too."""
    run("git", "init", folder, cwd=ROOT)
    git = ("git", "--git-dir", folder / ".git", "--work-tree", ROOT)
    run(*git, "add", "--all", cwd=ROOT)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, *author, "commit", "--no-gpg-sign", "--message", "Snapshot", cwd=ROOT)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_a_clean_install_runs_the_demo_and_samples(source, tmp_path):
    environment = tmp_path / "environment"
    uv("venv", "--python", sys.executable, environment)
    package = source(tmp_path / "source")
    uv("pip", "install", "--no-compile-bytecode", "--python", environment, package)

    (site,) = environment.glob("lib/python*/site-packages")
    (record,) = site.glob("bayescycle-*.dist-info/RECORD")
    installed = {line.split(",")[0] for line in record.read_text().splitlines()}
    assert {name.split("/")[0] for name in installed} == {"bayescycle", record.parent.name, ".."}
    assert not (site / "models").exists()
    assets = {f"bayescycle/report/assets/{p.name}" for p in ROOT.glob("bayescycle/report/assets/*")}
    stubs = {"bayescycle/__init__.pyi", "bayescycle/studies/__init__.pyi"}
    assert installed > {"bayescycle/py.typed", *stubs, *assets}

    run(environment / "bin/bayescycle", "demo", cwd=tmp_path)
    results = tmp_path / "bayescycle-demo"
    culture = pd.read_csv(results / "cycle/culture.csv", index_col="parameter")
    assert culture.loc["period", "estimate"] == pytest.approx(14.42, abs=0.3)
    assert len(pd.read_csv(results / "cluster/clusters.csv")) == 8
    assert all((results / job / "report.html").exists() for job in ("cycle", "cluster"))
    if source is wheel:
        means = run(
            environment / "bin/python", "-W", "error::UserWarning", "-c", SAMPLING, cwd=tmp_path
        )
        period, miss = map(float, means.split())
        assert period == pytest.approx(14.42, abs=0.3)
        assert miss == pytest.approx(0, abs=0.03)
    shutil.rmtree(environment)  # most of a gigabyte, which pytest would keep
