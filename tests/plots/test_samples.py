import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

import bayescycle as bc
from bayescycle.plots.samples import Components, plot_components, plot_quality
from bayescycle.plots.style import as_svg
from tests.report.examples import AWKWARD


def course(values, replicates=2):
    times = np.arange(values.shape[1]) // replicates
    return bc.TimeCourse.from_arrays(values, times)


@pytest.fixture
def values():
    rng = np.random.default_rng(0)
    return rng.normal(size=(1500, 12)) * rng.lognormal(size=(1500, 1)) + rng.normal(size=(1500, 1))


def test_the_components_are_those_of_the_most_variable_genes(values):
    components = Components.of(course(values))
    expected = PCA(4, svd_solver="full")
    scores = expected.fit_transform(values[values.var(axis=1).argsort()[-1000:]].T)
    np.testing.assert_allclose(abs(components.scores[:, :4]), abs(scores), atol=1e-8)
    np.testing.assert_allclose(components.shares[:4], expected.explained_variance_ratio_)


def test_the_order_of_the_genes_does_not_turn_the_figure(values):
    values[::7, 3] = np.nan
    first, second = (Components.of(course(v)).scores for v in (values, values[::-1]))
    np.testing.assert_allclose(first, second, atol=1e-8)


def test_each_panel_marks_the_samples_by_its_column(values):
    components, axes = Components.of(course(values)), Figure().subplots(1, 2)
    batches = np.array(["a", "b"] * 6, object)
    plot_components(components, {"batch": batches}, [3], axes=axes)
    points = components.scores[:, :2]
    np.testing.assert_allclose(axes[0].collections[0].get_offsets(), points)
    np.testing.assert_allclose(axes[1].lines[-1].get_xydata(), points[1::2])
    [name] = axes[1].texts
    assert name.get_text() == components.data.samples[3]
    np.testing.assert_allclose(name.xy, points[3])


def test_lines_join_replicates_or_else_successive_times(values):
    for replicates, end in [(2, [0, 1]), (1, [1])]:
        components = Components.of(course(values, replicates))
        [ax] = plot_components(components, {}, axes=Figure().subplots())
        lines = ax.lines[0].get_xydata().reshape(-1, 3, 2)[:, :2]
        wanted = [components.scores[0, :2], components.scores[end, :2].mean(axis=0)]
        assert any(np.allclose(line, wanted) for line in lines)


def test_poor_samples_are_named_as_typed():
    quality = pd.DataFrame({"sample": AWKWARD, "depth": 2e6, "weight": [1, 1, 0, 0.1, 1, 1]})
    quality["status"] = ["ok", "ok", "left out", "low weight", "ok", "ok"]
    svg = as_svg(lambda: plot_quality(quality)).decode()
    assert AWKWARD[2] in svg
    assert AWKWARD[3] in svg
    assert AWKWARD[4] not in svg
