import re
from pathlib import Path

import pandas as pd
import pytest

from bayescycle.cli.main import build_parser, main
from tests.report.examples import header

DOCS = Path(__file__).parents[2] / "docs"


def test_demo_runs_both_jobs_on_inputs_that_it_leaves_as_examples(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    assert Path.cwd() == tmp_path
    assert capsys.readouterr().out.count("Simulated data") == 3
    monkeypatch.chdir("bayescycle-demo")
    for page in ("report.html", "daily/report.html", "cycle/report.html", "cluster/report.html"):
        assert '<p class="banner">Simulated data' in Path(page).read_text()
    assert pd.read_csv("cycle/culture.csv")["estimate"][0] == pytest.approx(14.42, abs=0.3)
    assert 250 <= pd.read_csv("daily/genes.csv")["cycling"].sum() <= 800  # 750 truly cycle
    assert len(pd.read_csv("cluster/clusters.csv")) == 8

    documented = set(re.findall(r"`([\w.]+)`|### (\S+)", (DOCS / "outputs.md").read_text()))
    documented = {name for pair in documented for name in pair}
    for table in Path().glob("*/*.csv"):
        columns = {re.sub(r"_\d+$", "_1", column) for column in header(table)}
        assert {table.name, *columns} <= documented

    again = re.search(
        "bayescycle (cycle simulated_culture.*? my-cycle)", Path("report.html").read_text()
    )[1]
    assert main(again.split()) == 0
    assert Path("my-cycle/genes.csv").read_text() == Path("cycle/genes.csv").read_text()


@pytest.mark.parametrize("command", ["demo", "check", "cycle", "cluster"])
def test_the_manual_has_every_option(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    options = set(re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    manual = (DOCS / "commands.md").read_text()
    assert options
    assert options <= set(re.findall("--[a-z-]+", manual))
