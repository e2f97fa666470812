"""A report that a colleague receives without its folder."""

import io
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy import stats

import bayescycle as bc
from bayescycle.annotation.core_genes import find_core_genes
from bayescycle.report.cycle_genes import gene_blocks
from bayescycle.studies.vein_grafts import simulate_vein_grafts
from tests.report.examples import MARKERS, culture, join, run
from tests.report.reader import (
    choose,
    column,
    enter,
    lines,
    peaks,
    points,
    saved_table,
    scales,
    texts,
)

GENES, HOURS = 400, np.repeat(np.arange(0.0, 24, 4), 3)
IDENTIFIERS = [f"ENSMUSG{number:011}.{number % 9 + 1}" for number in range(GENES)]
NAMES = [f"Clk{number}" if number % 10 else "" for number in range(GENES)]
PEAKS = np.random.default_rng(0).uniform(0, 24, GENES)


def daily(seed, size=1.0, delay=0.0):
    """Half of the genes cycle. `size` and `delay` change the first 60, and the next 60."""
    sizes, delays = np.repeat([size, 1, 0], [60, 140, 200]), np.repeat([0, delay, 0], [60, 60, 280])
    waves = sizes[:, None] * np.cos(2 * np.pi * (HOURS - (PEAKS + delays)[:, None]) / 24)
    noise = np.random.default_rng(seed).normal(0, 0.25, waves.shape)
    return bc.TimeCourse.from_arrays(8 + waves + noise, HOURS, genes=IDENTIFIERS)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("daily")
    pd.DataFrame({"gene": IDENTIFIERS, "name": NAMES}).to_csv(folder / "names.csv", index=False)
    data = join(control=daily(1), knockout=daily(2, size=0), late=daily(3, delay=6))
    return run("cycle", data, folder, "--period", 24, "--names", folder / "names.csv")


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    data = simulate_vein_grafts(200, replicates=2).data
    return run("cluster", data, tmp_path_factory.mktemp("clusters"), "--clusters", 3)


@pytest.fixture
def receive(browser, tmp_path):
    """Opens a copy of a run's page in a folder that holds nothing else."""

    def open_alone(folder):
        (tmp_path / "inbox").mkdir()
        shutil.copy(folder / "report.html", tmp_path / "inbox")
        browser.open(tmp_path / "inbox" / "report.html")

    return open_alone


def test_figures_tables_and_lists_download_as_they_are_in_the_folder(
    browser, receive, clusters, tmp_path
):
    receive(clusters)
    assert not texts(browser, "a:not([href^='#'])")
    paths = browser.run("[...document.querySelectorAll('[data-file]')].map((b) => b.dataset.file)")
    assert {"tests.csv", "clusters.csv", "gene_lists/cluster_1.txt"} <= set(paths)
    for path in ("tests.csv", "gene_lists/cluster_1.txt"):
        saved = browser.download(f"[data-file='{path}']", tmp_path)
        assert saved == ((clusters / path).name, (clusters / path).read_bytes())
    figure = "[data-name=heat_map] "
    saved = browser.download(figure + "[data-format=svg]", tmp_path)
    assert saved == ("heat_map.svg", (clusters / "figures/heat_map.svg").read_bytes())
    name, png = browser.download(figure + "[data-format=png]", tmp_path)
    pixels = imread(io.BytesIO(png))
    assert (name, pixels.shape[1] > 2000, pixels[..., 0].std() > 0.1) == (
        "heat_map.png",
        True,
        True,
    )


def test_the_genes_of_a_cluster_are_copied_and_downloaded(browser, receive, clusters, tmp_path):
    receive(clusters)
    choose(browser, "Cluster", "2")
    genes = pd.read_csv(clusters / "genes.csv").query("cluster == 2").set_index("gene")
    listed = browser.download("#save-list", tmp_path)[1].decode()
    assert len(genes) > 15
    assert sorted(listed.split()) == sorted(genes.index)
    assert browser.copy("#copy-list") == listed
    table = saved_table(browser, tmp_path)
    np.testing.assert_allclose(table["Misfit"], genes["misfit"][table["Gene"]], rtol=1e-3)
    copied = io.StringIO(browser.copy("#copy-table"))
    pd.testing.assert_frame_equal(pd.read_csv(copied, sep="\t"), table)


@pytest.mark.parametrize(
    ("start", "end", "condition"),
    [
        ("4", "10", "4 <= peak_time <= 10"),
        ("21", "3", "peak_time >= 21 or peak_time <= 3"),
        ("-3", "3", "peak_time >= 21 or peak_time <= 3"),
        ("18", "", "peak_time >= 18"),
        ("0", "24", "peak_time >= 0"),
    ],
)
def test_peak_times_are_filtered_round_the_cycle(
    browser, receive, results, tmp_path, start, end, condition
):
    receive(results)
    choose(browser, "Environment", "late")
    enter(browser, "#peak-from", start)
    enter(browser, "#peak-to", end)
    genes = pd.read_csv(results / "genes.csv").query("environment == 'late' and cycling")
    expected, table = genes.query(condition).sort_values("rank"), saved_table(browser, tmp_path)
    assert len(table) > 15
    assert list(table["Gene"]) == list(expected["gene"])
    np.testing.assert_allclose(table["q-value"], expected["q_value"], rtol=1e-3)


def test_every_changed_gene_of_every_pair_can_be_reached(browser, receive, results, tmp_path):
    receive(results)
    changes = pd.read_csv(results / "changes.csv")
    for (first, second), rows in changes.groupby(["environment", "other_environment"]):
        choose(browser, "Compare", f"{first} to {second}")
        choose(browser, "Change", "changed in any way")
        table = saved_table(browser, tmp_path)
        expected = rows.query("change not in ('kept', 'undecided')").set_index("gene")["change"]
        assert len(expected) > 40
        assert set(table["Environment"]) == {first, second}
        assert dict(table[["Gene", f"Change, {first} to {second}"]].to_numpy()) == dict(expected)
    choose(browser, "Change", "gained")
    assert set(saved_table(browser, tmp_path)["Gene"]) == set(expected.index[expected == "gained"])


def test_a_pasted_list_finds_names_and_any_version_and_names_the_rest(browser, receive, results):
    receive(results)
    choose(browser, "Environment", "control")
    enter(browser, "#search", 'clk7, "ENSMUSG00000000010"; ENSMUSG00000000012.99\tPer9 Clk1.5')
    assert sorted(column(browser)) == [IDENTIFIERS[number] for number in (7, 10, 12)]
    assert texts(browser, "#notice") == ["Not found (2): Per9, Clk1.5."]
    assert sorted(browser.copy("#copy-names").split()) == ["Clk12", "Clk7", IDENTIFIERS[10]]
    enter(browser, "#search", "Clk7")
    assert column(browser, "Name")[0] == "Clk7"
    assert texts(browser, "#chosen-name") == [f"Clk7 ({IDENTIFIERS[7]})"]


def test_figures_label_genes_by_name_or_by_their_whole_identifier(results):
    for figure in ("top_genes", "phase_wheel_1_control", "changed_genes"):
        svg = ElementTree.parse(results / "figures" / f"{figure}.svg")
        labels = {text.text for text in svg.iterfind(".//{*}text")}
        assert labels & set(NAMES)
        assert {text for text in labels if text.startswith("ENS")} <= set(IDENTIFIERS[::10])


def test_the_band_has_the_width_that_the_true_noise_implies(browser, receive, results):
    receive(results)
    values = pd.read_csv(results.parent / "data.csv", index_col=0).to_numpy()
    margins = []
    for number in range(121, 130):
        enter(browser, "#search", NAMES[number])
        _, as_value = scales(browser, np.tile(HOURS, 3), values[number])
        lower, upper = np.split(as_value(lines(browser, "band")[0, :, 1]), 2)
        middle = as_value(lines(browser)[0, :, 1])
        np.testing.assert_allclose((lower + upper[::-1]) / 2, middle, atol=1e-3)
        margins.append(middle - lower)
    # At evenly spread times, each coefficient of a cosine has the variance 2σ²/n.
    expected = stats.norm.ppf(0.975) * 0.25 * np.sqrt(2 / len(HOURS))
    np.testing.assert_allclose(np.mean(margins, axis=0), expected, rtol=0.1)


def test_the_band_follows_a_covariance_that_is_not_round(browser, tmp_path):
    hours = np.repeat([3.0, 9, 15, 21], [9, 2, 9, 2])
    values = np.cos(2 * np.pi * (hours - PEAKS[:, None]) / 24)
    values = (values + np.random.default_rng(0).normal(0, 0.25, values.shape)).round(5)
    data = bc.TimeCourse.from_arrays(values, hours, time_unit="h")
    options = ("--period", 24, "--rhythm", "steady")
    browser.open(run("cycle", data, tmp_path, *options) / "report.html")
    enter(browser, "#search", "gene1")
    as_time, as_value = scales(browser, hours, values[0])
    lower, upper = np.split(lines(browser, "band")[0], 2)
    angles = 2 * np.pi * as_time(lower[:, 0]) / 24
    x = np.c_[np.cos(angles), -np.sin(angles)]
    [calls] = bc.find_cycling(data, period=24, rhythm="steady").screen.calls.values()
    errors = np.sqrt(np.diag(x @ calls.wave.covariance[0] @ x.T))
    assert errors.max() > 1.3 * errors.min()
    margins = (as_value(upper[::-1, 1]) - as_value(lower[:, 1])) / 2
    np.testing.assert_allclose(margins, stats.t.ppf(0.975, calls.wave.df[0]) * errors, rtol=0.02)


def test_a_clustered_gene_has_its_clusters_band(browser, receive, clusters):
    receive(clusters)
    fit, [name] = bc.load(clusters / "fit.nc"), texts(browser, "#chosen-name")
    _, as_value = scales(browser, fit.data.times, fit.profiles.loc[name])
    curves = fit.curves_at(fit.plotting_times)
    curves = curves[curves["cluster"] == fit.genes.set_index("gene")["cluster"][name]]
    parts = curves.groupby("environment", sort=False)
    for band, (_, own) in zip(lines(browser, "band"), parts, strict=True):
        expected = np.r_[own["lower"], own["upper"][::-1]]
        np.testing.assert_allclose(as_value(band[:, 1]), expected, atol=0.01)


def test_a_full_page_keeps_every_changed_gene(tmp_path):
    analysis = bc.find_cycling(join(control=daily(1), knockout=daily(2, size=0)), period=24)
    core = find_core_genes(analysis.given.genes)
    table = json.loads(gene_blocks(tmp_path, analysis, core)[0].as_json(55_000))["table"]
    changed = analysis.changes.query("change not in ('kept', 'undecided')")["gene"]
    assert len(table["genes"]) < GENES
    assert set(changed) <= set(table["genes"])


def test_cultures_of_different_periods_line_up_in_fractions_of_a_cycle(browser, tmp_path):
    data = join(quick=culture(60).data, slow=culture(60, period=20, seed=1).data)
    folder = run("cycle", data, tmp_path, "--markers", ",".join(MARKERS))
    browser.open(folder / "report.html")
    enter(browser, "#search", "PLK")
    choose(browser, "Time in", "fractions of a cycle")
    gene = pd.read_csv(folder / "genes.csv").query("gene == 'PLK'")
    shares = (gene["peak_time"] / gene["period"]).to_numpy()
    cycles = np.concatenate([np.arange(47) / period for period in gene["period"]])
    as_cycles = np.poly1d(np.polyfit(points(browser)[:, 0], cycles, 1))
    np.testing.assert_allclose(as_cycles(points(browser)[:, 0]), cycles, atol=1e-3)
    np.testing.assert_allclose(as_cycles(peaks(browser)), shares, atol=1e-3)
    enter(browser, "#peak-from", str(shares.min() - 0.01))
    enter(browser, "#peak-to", str(shares.max() + 0.01))
    shown = sorted(map(float, column(browser, "Peak time (cycles)")))
    np.testing.assert_allclose(shown, sorted(shares), atol=1e-3)


def test_a_genes_chart_is_saved_with_its_name_and_key(browser, receive, results, tmp_path):
    receive(results)
    enter(browser, "#search", "Clk1")
    name, svg = browser.download("#chosen [data-format=svg]", tmp_path)
    chart = ElementTree.fromstring(svg)
    words = [text.text for text in chart.iterfind(".//{*}text")]
    assert (name, len(chart.findall(".//{*}circle"))) == ("Clk1.svg", 3 * len(HOURS))
    assert {f"Clk1 ({IDENTIFIERS[1]})", "Time (h)", "knockout: not shown to cycle"} <= set(words)
    pixels = imread(io.BytesIO(browser.download("#chosen [data-format=png]", tmp_path)[1]))
    assert pixels[..., 3].min() == 1
    assert pixels[..., 0].min() < 0.2


def beyond_the_edge(browser, selector):
    found = f"[...document.querySelectorAll('{selector}')]"
    outside = "(e) => e.getBoundingClientRect().right > document.documentElement.clientWidth"
    return browser.run(f"{found}.filter({outside}).map((e) => e.outerHTML.slice(0, 80))")


@pytest.mark.parametrize("report", ["results", "clusters"])
def test_a_phone_shows_the_whole_chart_and_downloads(browser, receive, request, report, tmp_path):
    browser.resize(390)
    receive(request.getfixturevalue(report))
    browser.run("document.querySelectorAll('details').forEach((box) => { box.open = true; })")
    assert browser.run("document.documentElement.scrollWidth") == 390
    assert len(points(browser))
    assert beyond_the_edge(browser, "#chart *, #controls *, #exports *, img, figcaption") == []
    browser.click("figure.wide img")
    assert len(beyond_the_edge(browser, "img")) == 1
    assert len(browser.download("#save-list", tmp_path)[1].split()) >= 200


@pytest.mark.parametrize("report", ["results", "clusters"])
def test_paper_shows_every_heading_and_column(browser, receive, request, report):
    receive(request.getfixturevalue(report))
    browser.medium("print")
    # A4, less its margins.
    browser.resize(718)
    shown = browser.run("[...document.querySelectorAll('#gene-table th')].map((h) => h.innerText)")
    assert shown == texts(browser, "#gene-table th")
    assert all(shown)
    assert beyond_the_edge(browser, "th, td, img, #chart svg") == []
    assert not browser.run("document.getElementById('exports').checkVisibility()")
