"""The reports, as a reader meets them in a browser."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.annotation.core_genes import core_genes
from bayescycle.curves.quadrature import wave
from bayescycle.report.common import Run
from bayescycle.report.cycle import write_cycle
from bayescycle.studies import simulate_rhythm
from bayescycle.studies.vein_grafts import PAPER_TIMES, simulate_vein_grafts
from tests.report.examples import AWKWARD, MARKERS, culture, join, run
from tests.report.reader import (
    choose,
    click_heading,
    column,
    enter,
    lines,
    peaks,
    points,
    saved_table,
    scales,
    texts,
)

ODD_NAMES = ("../<b>$a$", "../<b>$A$ & co")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    data = culture().data
    values = data.values.copy()
    values[-1], values[2, 5] = 0.5, np.inf
    folder = tmp_path_factory.mktemp("plain")
    return run("cycle", replace(data, values=values), folder, "--markers", ",".join(MARKERS))


@pytest.fixture(scope="module", params=["cycle", "cluster"])
def awkward(request, tmp_path_factory):
    if request.param == "cycle":
        parts, options = [culture(60, seed=seed).data for seed in (0, 1)], ()
    else:
        data = simulate_vein_grafts(200, times=PAPER_TIMES, replicates=2).data
        # The replicates agree, or these genes would count as noisy, and not as fitting no cluster.
        strays = np.random.default_rng(0).normal(0, 9, (len(AWKWARD), 8))
        data.values[: len(AWKWARD)] += strays @ data.sample_table.membership.T
        parts, options = map(data.environment, data.environment_names), ("--clusters", 2)
    data = join(**dict(zip(ODD_NAMES, parts, strict=True)))
    data.genes[: len(AWKWARD)] = AWKWARD
    return run(request.param, data, tmp_path_factory.mktemp("awkward"), *options)


def test_the_page_stands_alone_with_findings_first_and_methods_last(browser, plain):
    browser.open(plain / "report.html")
    headings = browser.run("[...document.querySelectorAll('h2')].map((h) => h.textContent)")
    assert (headings[:2], headings[-1]) == (["Findings", "Warnings"], "Methods")
    assert "infinite value" in browser.run("document.getElementById('warnings').innerText")
    methods = browser.run("document.getElementById('methods').innerText")
    for words in (
        "HalfNormal(0.3) for σ",
        "seed 0",
        f"numpy {np.__version__}",
        "Liu et al. (2004)",
    ):
        assert words in methods
    assert browser.run("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 9
    assert [url for url in browser.requests[1:] if not url.startswith("data:")] == []
    links = browser.run("[...document.links].map((link) => link.getAttribute('href'))")
    assert all(browser.run(f"!!document.querySelector('{link}')") for link in links)


def test_the_table_sorts_pages_filters_and_searches(browser, plain):
    genes = pd.read_csv(plain / "genes.csv")
    by_rank = list(genes.sort_values("rank")["gene"])
    browser.open(plain / "report.html")
    assert column(browser) == by_rank[:15]
    browser.run("document.getElementById('next').click()")
    assert column(browser) == by_rank[15:30]
    for ascending in (True, False):
        click_heading(browser, "Peak time")
        assert column(browser) == list(
            genes.sort_values("peak_time", ascending=ascending)["gene"][:15]
        )
    choose(browser, "Cycling", "no")
    assert set(column(browser, "Cycling")) == {"no"}
    choose(browser, "Cycling", "any")
    for query, found in {"ccn": "CCNA2 CCNB1 CCNE1 CCNF", "plk, PCNA": "PCNA PLK", "?": ""}.items():
        enter(browser, "#search", query)
        assert sorted(column(browser)) == found.split()
    enter(browser, "#search", "gene1")
    assert column(browser)[0] == "gene1"
    enter(browser, "#search", "gene150")
    assert (column(browser, "Left out"), column(browser, "Cycling")) == (["constant"], [""])
    assert texts(browser, "#chart .key") == ["not analysed"]


def test_a_chosen_gene_is_drawn_with_its_values_its_fitted_curve_and_its_peak(browser, plain):
    browser.open(plain / "report.html")
    browser.run("document.querySelectorAll('#gene-table tbody tr')[3].click()")
    name = browser.run("document.getElementById('chosen-name').textContent")
    gene = pd.read_csv(plain / "genes.csv").set_index("gene").loc[name]
    assert gene["rank"] == 4
    values = pd.read_csv(plain.parent / "data.csv", index_col=0).loc[name].to_numpy()
    as_time, as_value = scales(browser, np.arange(47), values)
    np.testing.assert_allclose(as_value(points(browser)[:, 1]), values, atol=0.02)
    [curve], [sharp] = lines(browser), lines(browser, "harmonic")
    times = as_time(curve[:, 0])
    first, second = (wave(times, gene["period"] / k, gene["sigma"]) for k in (1, 2))
    expected = gene["intercept"] + gene["slope"] * times
    expected += (gene["amplitude"] * np.exp(1j * gene["phase"]) * first).real
    np.testing.assert_allclose(as_value(curve[:, 1]), expected, atol=0.01)
    expected += (gene["harmonic_amplitude"] * np.exp(1j * gene["harmonic_phase"]) * second).real
    np.testing.assert_allclose(as_value(sharp[:, 1]), expected, atol=0.01)
    np.testing.assert_allclose(as_time(peaks(browser)), [gene["peak_time"]], atol=0.01)


def test_a_search_knows_the_core_genes_by_the_symbols_in_their_figure(browser, tmp_path):
    clock = core_genes().query("species == 'mouse' and process == 'clock'").set_index("symbol")
    data = simulate_rhythm(200).data
    data = replace(data, genes=np.r_[data.genes[len(clock) :], clock["identifier"]])
    browser.open(run("cycle", data, tmp_path) / "report.html")
    for query, symbol in [("Bmal1", "Bmal1"), ("arntl", "Bmal1"), ("Per2", "Per2")]:
        enter(browser, "#search", query)
        assert texts(browser, "#chosen-name") == [clock["identifier"][symbol]]
        assert texts(browser, "#notice") == [""]


def test_a_search_draws_no_other_gene_than_the_one_asked_for(browser, plain):
    browser.open(plain / "report.html")
    for query, rows, notice in [
        ("Per2", 0, "Not found: Per2."),
        ("CCNB", 1, "No gene is named CCNB. The table has those that contain it."),
    ]:
        enter(browser, "#search", query)
        assert (len(column(browser)), texts(browser, "#notice")) == (rows, [notice])
        assert not texts(browser, "#chart svg")
    browser.click("#gene-table tbody tr")
    assert texts(browser, "#chosen-name") == ["CCNB1"]
    choose(browser, "Cycling", "no")
    enter(browser, "#search", "PLK")
    assert texts(browser, "#notice") == ["Found, but hidden by the filters: PLK."]
    assert not texts(browser, "#chart svg")


def test_after_back_the_filters_and_the_table_agree(browser, plain):
    browser.open(plain / "report.html")
    choose(browser, "Cycling", "no")
    enter(browser, "#search", "gene1")
    before = column(browser)
    browser.leave()
    browser.back()
    boxes = "[...document.querySelectorAll('#search, [name=Cycling]')].map((box) => box.value)"
    assert (browser.run(boxes), column(browser)) == (["gene1", "no"], before)
    browser.click("#reset")
    assert (browser.run(boxes), column(browser, "Rank")[0]) == (["", "any"], "1")


def test_genes_can_be_looked_at_when_nothing_cycles(browser, tmp_path):
    noise = np.random.default_rng(0).normal(size=(200, 24))
    browser.open(
        run("cycle", bc.TimeCourse.from_arrays(noise, range(0, 240, 10)), tmp_path) / "report.html"
    )
    assert "No cycle was found" in browser.run("document.getElementById('findings').innerText")
    shapes = (
        "['circle', '.curve'].map((kind) => document.querySelectorAll(`#chart ${kind}`).length)"
    )
    assert browser.run(shapes) == [24, 0]


def test_text_stays_text_in_the_page(browser, awkward, tmp_path):
    browser.open(awkward / "report.html")
    for name in AWKWARD:
        enter(browser, "#search", name)
        assert column(browser)[0] == name
        assert texts(browser, "#chosen-name") == [name]
    assert len(lines(browser)) == 2
    browser.click("#reset")
    assert {"'=1+1", *AWKWARD[:3]} <= set(saved_table(browser, tmp_path)["Gene"])
    enter(browser, "#search", AWKWARD[0])
    name, svg = browser.download("#chosen [data-format=svg]", tmp_path)
    assert name == "_script_script_window_broken_1_script_.svg"
    assert AWKWARD[0] in {text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")}
    assert all(name in browser.run("document.body.innerText") for name in ODD_NAMES)
    assert browser.run("[window.broken, document.querySelectorAll('b').length]") == [None, 0]
    assert browser.run("[...document.images].every((image) => image.naturalWidth > 0)")


def test_text_stays_text_in_figures_tables_and_file_names(awkward):
    shown = {
        text.text
        for path in (awkward / "figures").iterdir()
        for text in ElementTree.parse(path).iterfind(".//{*}text")
    }
    assert set(ODD_NAMES) <= shown
    assert any(text.startswith(AWKWARD[2]) for text in shown if text)
    assert {"'=1+1", AWKWARD[0]} <= set(pd.read_csv(awkward / "genes.csv")["gene"])
    assert {path.name for path in awkward.parent.iterdir()} == {"data.csv", "sheet.csv", "out"}
    for path in (awkward / "gene_lists").iterdir():
        assert path.stem.replace("_", "").isalnum()
    assert set(AWKWARD) <= set(min(awkward.glob("*/background*")).read_text().splitlines())


@pytest.mark.parametrize(("genes", "whole"), [(44_158, True), (130_000, False)])
def test_a_genome_fits_in_ten_megabytes(browser, tmp_path, genes, whole):
    data = culture(genes - len(MARKERS)).data
    data.genes[len(MARKERS) :] = [f"ENSG{number:011}" for number in range(genes - len(MARKERS))]
    record = Run("cycle", {"data": ["genome.csv"], "seed": 0, "bayes": False}, {})
    write_cycle(tmp_path, analysis := bc.find_cycling(data, MARKERS), None, record)
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    browser.open(tmp_path / "report.html")
    assert column(browser)[0] == data.genes[analysis.best_first[0]]
    assert len(points(browser)) == 47
    click_heading(browser, "Rank")
    assert browser.run("document.querySelectorAll('#chart circle').length") == 47 * whole
    assert ("only in genes.csv" in browser.run("document.body.innerText")) != whole
