"""The results' plot methods draw the numbers that the tables hold."""

import base64
import io
import re
from dataclasses import replace

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import bayescycle as bc
from bayescycle.plots.clusters import plot_members
from bayescycle.plots.heat_map import plot_heat_map
from bayescycle.plots.style import as_svg, gene_titles, plain
from bayescycle.studies.vein_grafts import simulate_vein_grafts
from tests.report.examples import MARKERS, culture, join


@pytest.fixture(scope="module")
def analysis():
    return bc.find_cycling(join(a=culture().data, b=culture(period=16, seed=1).data), MARKERS)


@pytest.fixture(scope="module")
def grafts():
    return simulate_vein_grafts(400, replicates=2, baseline=0)


@pytest.fixture(scope="module")
def mixture(grafts):
    return bc.EnvironmentMixture.paper([2, 3, 4], [2, 3]).fit(grafts.data)


def new_axes(count=1, **options):
    return Figure().subplots(1, count, subplot_kw=options)


def has_line(ax, x, y):
    shapes = [line.get_xydata() for line in ax.lines if len(line.get_xydata()) == len(x)]
    return any(np.allclose(xy, np.c_[x, y], atol=1e-6) for xy in shapes)


def test_a_gene_is_drawn_on_the_given_axes_with_its_values_curve_and_units(analysis):
    fit, ax = analysis.fit, new_axes()
    assert list(fit.plot_genes("PCNA", ax)) == [ax]
    part, curve = (
        fit.data.select("PCNA").environment("b"),
        fit.curves_at(genes="PCNA").query("environment == 'b'"),
    )
    assert has_line(ax, part.times, part.values[0])
    assert has_line(ax, curve["time"], curve["estimate"])
    assert (ax.get_title(), ax.get_xlabel()) == ("PCNA", "Time (h)")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]


def test_without_fading_the_wave_is_the_sine_of_the_papers_figure(analysis):
    steady, faded = analysis.fit.plot_attenuation([0, 0.13], ax=new_axes()).lines
    times, period = steady.get_xdata(), analysis.culture["estimate"][0]
    np.testing.assert_allclose(steady.get_ydata(), -np.sin(2 * np.pi * times / period), atol=1e-6)
    assert np.abs(faded.get_ydata()[times > 35]).max() < 0.2


def test_the_wheel_puts_genes_at_their_peak_times(analysis):
    ax = analysis.plot_wheel("b", new_axes(projection="polar"))
    genes = analysis.genes.query("cycling and environment == 'b'").sort_values("rank")
    assert has_line(ax, 2 * np.pi * genes["peak_time"] / genes["period"], genes["amplitude"])
    assert ax.get_theta_direction() == -1
    assert "PCNA" in {text.get_text() for text in ax.texts}


def test_the_wheels_names_keep_clear_of_a_neighbour_and_of_each_other(analysis):
    figure = Figure((7, 3.5))
    wheel = figure.add_subplot(121, projection="polar")
    place = wheel.get_position(original=True).transformed(figure.transFigure)
    analysis.plot_wheel("b", wheel)
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in wheel.texts]
    assert len(boxes) >= 10
    assert all(place.x0 <= box.x0 and box.x1 <= place.x1 for box in boxes)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_heat_map_runs_from_the_earliest_peak_to_the_latest(analysis):
    image = analysis.plot_heat_map("a", new_axes()).images[0].get_array()
    genes = analysis.genes.query("cycling and environment == 'a'").sort_values("peak_time")
    values = analysis.screen.data.select(genes["gene"]).environment("a").values
    scaled = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    np.testing.assert_allclose(image, scaled)


def test_cultures_that_differ_only_in_period_lie_on_the_diagonal(analysis):
    ax = analysis.plot_phase_against_phase(ax=new_axes())
    x, y = np.vstack([line.get_xydata() for line in ax.lines if line.get_marker() != "None"]).T
    assert len(x) > 35
    assert np.abs((y - x + 0.5) % 1 - 0.5).mean() < 0.04


def test_the_refit_ignores_a_shock_in_the_first_two_samples():
    data = culture().data
    data.values[MARKERS.index("PLK"), :2] += 8
    ax = bc.find_cycling(data, MARKERS[:8]).plot_refit("PLK", ax=new_axes())
    points, whole, later = (line.get_xydata() for line in ax.lines)
    errors = [np.std((np.interp(points[:, 0], *xy.T) - points[:, 1])[2:]) for xy in (whole, later)]
    assert errors[1] < 0.25 < errors[0]


def test_a_cluster_is_drawn_with_its_curve_and_the_truth(mixture, grafts):
    truth = grafts.curves().query("cluster == 2 and environment == 'low flow'")
    [ax] = mixture.plot_clusters([2], "low flow", truth, new_axes())
    curve = mixture.curves_at(mixture.plotting_times).query(
        "cluster == 2 and environment == 'low flow'"
    )
    assert has_line(ax, curve["time"], curve["estimate"])
    assert has_line(ax, truth["time"], truth["value"])
    assert ax.get_title() == f"Cluster 2: {mixture.clusters['genes'][1]} genes"
    assert ax.get_xlabel() == "Time (d), log-like scale"


@pytest.mark.parametrize("genes", [4, 12, 60])
def test_one_outlier_does_not_flatten_a_clusters_panel(mixture, genes):
    curves, rows = mixture.curves, mixture.profiles[mixture.genes["cluster"].eq(1).to_numpy(bool)]
    rows, limits = rows.to_numpy()[:genes].copy(), []
    for size in (1, 50):
        rows[-1] *= size
        [ax] = plot_members(mixture.data, {1: rows}, curves, "Response", axes=new_axes())
        limits.append(ax.get_ylim())
    band = curves.query("cluster == 1")
    assert limits[1][0] < band["lower"].min() < band["upper"].max() < limits[1][1]
    assert np.ptp(limits[1]) < 2 * np.ptp(limits[0])


def test_a_heat_map_has_many_pixels_for_each_cell_so_that_no_program_smears_it():
    data = bc.TimeCourse.from_arrays(np.arange(18.0).reshape(3, 6) - 9, range(6))
    svg = as_svg(lambda: plot_heat_map(data, data.values, "Response", "Gene"))
    png = re.search(rb"data:image/png;base64,([^\"]+)", svg)[1]
    pixels = pyplot.imread(io.BytesIO(base64.b64decode(png)))
    assert min(pixels.shape[:2]) >= 700
    assert len(np.unique(pixels.reshape(-1, 4), axis=0)) <= data.values.size


def test_labels_keep_the_last_digits_and_tell_apart_the_probes_of_one_gene():
    assert plain("TRINITY_DN1000_c115_g5_i1234", 16) == "TRINITY…g5_i1234"
    data = bc.TimeCourse.from_arrays(np.eye(4), range(4), genes=["p1", "p2", "p3", "p4"])
    data = replace(data, names=np.array(["PCNA", "PCNA", "PLK", ""], object))
    assert gene_titles(data) == ["PCNA p1", "PCNA p2", "PLK", "p4"]


def test_a_difference_is_the_second_environment_less_the_first(mixture):
    [ax] = mixture.plot_differences(clusters=[1], axes=new_axes())
    high, low = (c for _, c in mixture.curves.query("cluster == 1").groupby("environment"))
    expected = low["estimate"].to_numpy() - high["estimate"].to_numpy()
    np.testing.assert_allclose(
        np.interp(low["time"], *ax.lines[-1].get_data()), expected, atol=1e-9
    )


def test_the_selection_plot_has_a_line_for_each_order(mixture):
    ax, tried = (
        mixture.plot_selection(ax=new_axes()),
        mixture.selection.query("purpose == 'groups'"),
    )
    for _, line in tried.sort_values("clusters").groupby("mean"):
        assert has_line(ax, line["clusters"], line["bic"])
    assert has_line(ax, [len(mixture.clusters)], [mixture.bic])


def test_the_bars_are_the_proportions_and_the_shares_of_sure_genes(mixture):
    heights = [bar.get_height() for bar in mixture.plot_proportions(new_axes()).patches]
    np.testing.assert_allclose(heights, 100 * mixture.clusters["proportion"])
    sure = mixture.plot_certainty(new_axes()).containers[-1][0].get_height()
    assert sure == pytest.approx(
        100 * np.mean(mixture.genes.query("cluster == 1")["probability"] >= 0.9)
    )


def test_new_figures_go_to_pyplot_and_leave_its_settings_alone(mixture):
    pyplot.switch_backend("agg")
    before = dict(mpl.rcParams)
    for draw in (mixture.plot_profiles, mixture.plot_curves):
        axes = draw()
        assert [ax.get_title() for ax in axes] == ["high flow", "low flow"]
        assert axes[0].figure is pyplot.gcf()
        pyplot.close()
    assert b"Cluster 1" in as_svg(mixture.plot_environments)
    assert not pyplot.get_fignums()
    assert dict(mpl.rcParams) == before


def test_wrong_axes_and_names_are_explained(analysis, mixture):
    for draw, message in {
        lambda: analysis.plot_genes(["PLK", "PCNA"], new_axes()): "2 panels; got 1",
        lambda: analysis.plot_wheel(ax=new_axes()): "polar",
        lambda: analysis.plot_heat_map("c"): "no environment 'c'",
        lambda: mixture.plot_clusters([0]): "numbers from 1",
    }.items():
        with pytest.raises(bc.InputError, match=message):
            draw()


def test_results_show_as_tables_in_a_notebook(analysis, mixture):
    for result, heading in ((analysis, "estimate"), (analysis.fit, "lower"), (mixture, "genes")):
        assert f"<th>{heading}</th>" in result._repr_html_()
    data = join(**{"<b>": culture(20).data})
    assert "<td>&lt;b&gt;</td>" in bc.RandomPeriods().fit(data.select(MARKERS))._repr_html_()
