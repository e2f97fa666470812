"""The part of the cycle report that holds every gene: the table to search, and the lists."""

from pathlib import Path

import numpy as np
import pandas as pd

from bayescycle.curves.quadrature import wave
from bayescycle.periods.analysis import CycleAnalysis, harmonic_coefficients
from bayescycle.periods.estimation.trajectory import PARAMETERS
from bayescycle.periods.plotting import plotting_times
from bayescycle.plots.style import value_unit, with_unit
from bayescycle.report import common
from bayescycle.report.explorer import Curves, Explorer
from bayescycle.report.page import Block, file_tags

# With templates every called gene has a wave of its own, and the page numbers them in two bytes.
_MOST_WAVES = 20_000


def gene_blocks(folder: Path, analysis: CycleAnalysis) -> list[Block]:
    """Write the lists of genes, and return the table with the links to them."""
    data, genes = analysis.screen.data, analysis.genes
    lists = {}
    for name, tag in file_tags(data.environment_names).items():
        own = genes[(genes["environment"] == name) & (genes["status"] == "ok")]
        lists[f"cycling{tag}"] = own[own["cycling"]].sort_values("rank")["gene"].tolist()
        lists[f"background{tag}"] = own["gene"].tolist()
    return [_explorer(analysis), *common.write_gene_lists(folder, lists)]


def _explorer(analysis: CycleAnalysis) -> Explorer:
    data, genes = analysis.screen.data, analysis.genes
    names = data.environment_names

    def numbers(name: str) -> np.ndarray:
        return genes[name].to_numpy(float, na_value=np.nan).reshape(len(names), -1)

    def words(name: str) -> np.ndarray:
        return genes[name].to_numpy(object).reshape(len(names), -1)

    columns = {"Environment": words("environment")} if len(names) > 1 else {}
    columns |= {"Rank": numbers("rank"), "Cycling": np.where(numbers("cycling"), "yes", "no")}
    headings = {"probability": "Probability", "score": "Correlation", "q_value": "q-value"}
    headings |= {"amplitude": "Amplitude", "peak_time": with_unit("Peak time", data.time_unit)}
    columns |= {text: numbers(name) for name, text in headings.items() if name in genes}
    if "peak_time_upper" in genes:
        columns["± (95%)"] = numbers("peak_time_upper") - numbers("peak_time")
    if "harmonic_q_value" in genes:
        columns["q-value at half the period"] = numbers("harmonic_q_value")
    columns = {k: v for k, v in columns.items() if v.dtype.kind != "f" or np.isfinite(v).any()}
    parameters = np.stack([numbers(name) for name in PARAMETERS], axis=-1)
    seconds = harmonic_coefficients(genes).reshape(len(names), -1)
    harmonics = [1, 2] if seconds.any() else [1]

    def curves(environment: str, rows: np.ndarray) -> Curves:
        own, times = parameters[names.index(environment), rows], plotting_times(data, environment)
        period, sigma, amplitude, phase, intercept, slope = own.T
        known = np.isfinite(own).all(axis=1)
        basis_of, cultures = pd.factorize(np.where(known, period + 1j * sigma, np.nan))
        basis_of[basis_of >= _MOST_WAVES] = -1
        waves = np.array(
            [[wave(times, c.real / k, c.imag) for k in harmonics] for c in cultures[:_MOST_WAVES]],
            complex,
        ).reshape(-1, len(harmonics), len(times))
        sizes = np.c_[amplitude * np.exp(1j * phase), seconds[names.index(environment), rows]]
        sizes = sizes[:, : len(harmonics)]
        weights = np.c_[intercept, slope, sizes.real, -sizes.imag]
        return Curves(times, np.concatenate([waves.real, waves.imag], axis=1), basis_of, weights)

    return Explorer(
        data,
        data.values,
        analysis.best_first,
        columns | common.status_column(words("status")),
        curves,
        f"Expression ({value_unit(data)})",
        "Points are the gene's values, and the thick line is its fitted curve, if it has one. "
        "Click a row to draw its gene, or a heading to sort.",
        sorted_by="Rank",
    )
