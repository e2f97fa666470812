"""Names, gene sets, core genes and the section on the samples, through both commands."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.annotation.core_genes import core_genes
from bayescycle.cli.main import main
from tests.report.examples import AWKWARD, header

TIMES = np.repeat(np.arange(0, 24, 4), 3)
GENES = [f"id{number}" for number in range(600)]
CLOCK, CELL_CYCLE = (
    core_genes().query("species == 'mouse' and process == @process")["symbol"].tolist()
    for process in ("clock", "cell cycle")
)
NAMES = dict(zip(GENES, CLOCK, strict=False)) | dict(zip(GENES[300:], CELL_CYCLE, strict=False))
SETS = {"waves": GENES[:60], AWKWARD[1]: GENES[:55], "others": GENES[250::5]}
QUICK = {
    "cycle": ["--period", "24"],
    "cluster": ["--clusters", "3", "--mean", "legendre:3", "--covariance", "ar1", "--starts", "1"],
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Counts whose first 200 genes cycle. s1 and s10 are swapped, and s7 has failed."""
    folder, rng = tmp_path_factory.mktemp("inputs"), np.random.default_rng(0)
    logs = rng.normal(5, 0.5, (600, 1)) + rng.normal(0, 0.1, (600, 18))
    logs[:200] += np.cos(TIMES * np.pi / 12 + rng.uniform(0, 2 * np.pi, (200, 1)))
    logs[:, [1, 10]] = logs[:, [10, 1]]
    logs[:, 7] -= 7
    logs[3] = -20
    samples = [f"s{number}" for number in range(18)]
    counts = pd.DataFrame(rng.poisson(np.exp(logs)), pd.Index(GENES, name="gene"), samples)
    counts.to_csv(folder / "data.csv")
    pd.DataFrame({"sample": samples, "time": TIMES}).to_csv(folder / "sheet.csv", index=False)
    pd.Series(NAMES, name="name").rename_axis("gene").to_csv(folder / "names.csv")
    lines = ["\t".join([name, "na", *genes]) for name, genes in SETS.items()]
    (folder / "sets.gmt").write_text("\n".join(lines), encoding="utf-8")
    return folder


def run(command, inputs, out, *options):
    files = [inputs / "data.csv", "--samples", inputs / "sheet.csv", "--out", out]
    return main([command, *map(str, [*files, "--transform", "counts", *QUICK[command], *options])])


@pytest.fixture(scope="module", params=["cycle", "cluster"])
def out(request, inputs):
    options = ["--names", inputs / "names.csv", "--gene-sets", inputs / "sets.gmt"]
    assert run(request.param, inputs, inputs / request.param, *options) == 0
    return inputs / request.param


def sections(out):
    page = (out / "report.html").read_text(encoding="utf-8")
    return dict(re.findall(r'(?s)<section id="(\w+)">(.*?)</section>', page))


def test_the_tables_of_genes_have_names(out):
    others = ["gene_fits", "changes"] if out.name == "cycle" else ["gene_tests", "probabilities"]
    for name in ["genes", *others]:
        assert header(out / f"{name}.csv")[:2] == ["gene", "name"]
    genes = pd.read_csv(out / "genes.csv").set_index("gene")
    assert genes["name"].dropna().to_dict() == NAMES


def test_the_core_genes_come_first_and_suit_the_period(out):
    found = sections(out)
    shown = [name for name in found if name not in ("findings", "warnings")]
    assert shown[0] == "core_clock_genes"
    assert ("core_cell_cycle_genes" in shown) == (out.name == "cluster")
    assert "not analysed: all zero" in found["core_clock_genes"]
    assert ("15 of 15" if out.name == "cycle" else "15 to respond") in found["core_clock_genes"]


def test_enrichment_is_that_of_python_and_is_folded_in_the_page(out, inputs):
    table = pd.read_csv(out / "enrichment.csv")
    assert " ".join(table.columns[:7]) == "set group environment genes expected p_value q_value"
    data = bc.read(inputs / "data.csv", inputs / "sheet.csv", transform="counts")
    group = "cycling" if out.name == "cycle" else "responds"
    result = bc.find_cycling(data, period=24) if out.name == "cycle" else bc.find_differences(data)
    written, expected = (
        rows[rows["group"] == group].set_index("set") for rows in (table, bc.enrich(result, SETS))
    )
    np.testing.assert_allclose(written["p_value"], expected["p_value"], rtol=1e-9)
    assert list(written.index[written["q_value"] <= 0.05]) == ["waves", AWKWARD[1]]

    section = sections(out)["gene_sets"]
    rows = [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in section.split("<tr>")]
    [row] = [row for row in rows if row and row[0] in ("cycling genes", "genes that respond")]
    assert (row[1], html.unescape(row[-1])) == ("waves", AWKWARD[1])
    assert AWKWARD[1] not in section
    assert str(inputs / "sets.gmt") in json.loads((out / "run.json").read_text())["input_sha256"]


def test_the_failed_and_the_swapped_samples_are_named(out):
    found = {name: html.unescape(text) for name, text in sections(out).items()}
    assert "Of 18 samples, 17 were analysed" in found["the_samples"]
    assert "too few reads: 's7'" in found["the_samples"]
    assert "in 18 samples" in found["what_was_read"]
    assert re.search(r"own replicates: '(s1|s10)', '(s1|s10)'\.", found["warnings"])
    assert ">s10<" in (out / "figures/samples.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", QUICK)
def test_core_genes_that_are_all_silent_get_no_figure(command, inputs, tmp_path):
    counts = pd.read_csv(inputs / "data.csv", index_col=0).rename(NAMES)
    counts.loc[CLOCK] = 0
    counts.to_csv(tmp_path / "data.csv")
    (tmp_path / "sheet.csv").write_bytes((inputs / "sheet.csv").read_bytes())
    assert run(command, tmp_path, tmp_path / "out") == 0
    assert sections(tmp_path / "out")["core_clock_genes"].count("not analysed") == len(CLOCK)
    assert not (tmp_path / "out/figures/core_clock.svg").exists()


@pytest.mark.parametrize("command", QUICK)
def test_sets_of_another_species_are_refused_and_nothing_is_written(
    command, inputs, tmp_path, capsys
):
    (tmp_path / "fly.gmt").write_text("wings\tna\tvg\tap\n", encoding="utf-8")
    assert run(command, inputs, tmp_path / "out", "--gene-sets", tmp_path / "fly.gmt") == 2
    assert "0 match the data" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_sets_that_cannot_be_tested_are_said_so_and_a_later_run_drops_them(
    inputs, tmp_path, capsys
):
    (tmp_path / "small.gmt").write_text("pair\tna\tid1\tid2\n", encoding="utf-8")
    out = tmp_path / "out"
    assert run("cycle", inputs, out, "--gene-sets", tmp_path / "small.gmt") == 0
    assert "No gene set could be tested" in capsys.readouterr().out
    assert pd.read_csv(out / "enrichment.csv").empty
    assert not {"gene_sets", "core_clock_genes"} & set(sections(out))
    assert run("cycle", inputs, out) == 0
    assert not (out / "enrichment.csv").exists()
