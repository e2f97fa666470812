"""The reports, as a reader meets them in a browser."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import bayescycle as bc
from bayescycle.curves.quadrature import wave
from bayescycle.report.common import Run
from bayescycle.report.cycle import write_cycle
from bayescycle.studies.vein_grafts import PAPER_TIMES, simulate_vein_grafts
from tests.report.browser import PROGRAM, Browser
from tests.report.examples import AWKWARD, MARKERS, culture, join, run

ODD_NAMES = ("../<b>$a$", "../<b>$A$ & co")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if PROGRAM is None:
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    opened = Browser(tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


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
        wild = np.random.default_rng(0).normal(0, 9, (len(AWKWARD), 8))
        data.values[: len(AWKWARD)] += wild.repeat(2, axis=1)
        parts, options = map(data.environment, data.environment_names), ("--clusters", 2)
    data = join(**dict(zip(ODD_NAMES, parts, strict=True)))
    data.genes[: len(AWKWARD)] = AWKWARD
    return run(request.param, data, tmp_path_factory.mktemp("awkward"), *options)


def column(browser, number=0):
    cells = f"document.querySelectorAll('#gene-table td:nth-child({number + 1})')"
    return browser.run(f"[...{cells}].map((cell) => cell.textContent)")


def enter(browser, selector, value, event="input"):
    browser.run(
        f"{{const box = document.querySelector('{selector}'); box.value = {json.dumps(value)};"
        f"box.dispatchEvent(new Event('{event}'));}}"
    )


def click_heading(browser, text):
    buttons = "[...document.querySelectorAll('#gene-table th button')]"
    browser.run(f"{buttons}.find((button) => button.textContent.startsWith('{text}')).click()")


def drawn(browser):
    """The chart's points and its first curve, in pixels."""
    points = "[...document.querySelectorAll('#chart circle')].map((c) => [c.cx, c.cy].map((a) => a.baseVal.value))"  # noqa: E501
    curve = "[...document.querySelector('#chart .curve').points].map((p) => [p.x, p.y])"
    return np.array(browser.run(points)), np.array(browser.run(curve))


def test_the_page_stands_alone_with_findings_first_and_methods_last(browser, plain):
    browser.open(plain / "report.html")
    headings = browser.run("[...document.querySelectorAll('h2')].map((h) => h.textContent)")
    assert (headings[:2], headings[-1]) == (["Findings", "Warnings"], "Methods")
    assert "infinite value" in browser.run("document.getElementById('warnings').innerText")
    methods = browser.run("document.getElementById('methods').innerText")
    for words in ("sigma ~ HalfNormal", "seed 0", f"numpy {np.__version__}", "Liu et al. (2004)"):
        assert words in methods
    assert browser.run("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 5
    assert browser.problems == []
    assert [url for url in browser.requests[1:] if not url.startswith("data:")] == []
    links = browser.run("[...document.links].map((link) => link.getAttribute('href'))")
    assert all((plain / link).is_file() for link in links if not link.startswith("#"))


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
    enter(browser, "#controls select", "0", "change")
    assert set(column(browser, 2)) == {"no"}
    enter(browser, "#controls select", "", "change")
    for query, found in {"ccn": "CCNA2 CCNB1 CCNE1 CCNF", "plk, PCNA": "PCNA PLK", "?": ""}.items():
        enter(browser, "#search", query)
        assert sorted(column(browser)) == found.split()
    enter(browser, "#search", "gene1")
    assert column(browser)[0] == "gene1"
    enter(browser, "#search", "gene150")
    assert column(browser, 9) == ["constant"]
    assert browser.problems == []


def test_a_chosen_gene_is_drawn_with_its_values_and_its_fitted_curve(browser, plain):
    browser.open(plain / "report.html")
    browser.run("document.querySelectorAll('#gene-table tbody tr')[3].click()")
    name = browser.run("document.getElementById('chosen-name').textContent")
    gene = pd.read_csv(plain / "genes.csv").set_index("gene").loc[name]
    assert gene["rank"] == 4
    values = pd.read_csv(plain.parent / "data.csv", index_col=0).loc[name].to_numpy()
    points, curve = drawn(browser)
    as_time = np.poly1d(np.polyfit(points[:, 0], np.arange(47), 1))
    as_value = np.poly1d(np.polyfit(points[:, 1], values, 1))
    np.testing.assert_allclose(as_value(points[:, 1]), values, atol=0.02)
    times = as_time(curve[:, 0])
    cycle = (
        gene["amplitude"] * np.exp(1j * gene["phase"]) * wave(times, gene["period"], gene["sigma"])
    )
    second = wave(times, gene["period"] / 2, gene["sigma"])
    cycle += gene["harmonic_amplitude"] * np.exp(1j * gene["harmonic_phase"]) * second
    expected = gene["intercept"] + gene["slope"] * times + cycle.real
    np.testing.assert_allclose(as_value(curve[:, 1]), expected, atol=0.01)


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
    assert browser.problems == []


def test_text_stays_text_in_the_page(browser, awkward):
    browser.open(awkward / "report.html")
    for name in AWKWARD:
        enter(browser, "#search", name)
        assert column(browser)[0] == name
        assert browser.run("document.getElementById('chosen-name').textContent") == name
    assert len(drawn(browser)[1])
    assert all(name in browser.run("document.body.innerText") for name in ODD_NAMES)
    assert browser.run("[window.broken, document.querySelectorAll('b').length]") == [None, 0]
    assert browser.run("[...document.images].every((image) => image.naturalWidth > 0)")
    assert browser.problems == []


def test_text_stays_text_in_figures_tables_and_file_names(awkward):
    texts = {
        text.text
        for path in (awkward / "figures").iterdir()
        for text in ElementTree.parse(path).iterfind(".//{*}text")
    }
    assert set(ODD_NAMES) <= texts
    assert any(text.startswith(r"$\frac{$ and $") for text in texts if text)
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
    assert len(drawn(browser)[0]) == 47
    click_heading(browser, "Rank")
    assert browser.run("document.querySelectorAll('#chart circle').length") == 47 * whole
    assert ("only in genes.csv" in browser.run("document.body.innerText")) != whole
