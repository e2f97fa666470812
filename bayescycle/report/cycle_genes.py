"""The part of the cycle report that holds every gene: the table to search, and the lists."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bayescycle.curves.quadrature import wave
from bayescycle.inference.wald import critical_value
from bayescycle.periods.analysis import CycleAnalysis, harmonic_coefficients
from bayescycle.periods.estimation.trajectory import PARAMETERS
from bayescycle.periods.plotting import plotting_times
from bayescycle.periods.screening.columns import wave_columns
from bayescycle.plots.style import value_unit, with_unit
from bayescycle.report import common
from bayescycle.report.explorer import Changes, Curves, Explorer, Peaks
from bayescycle.report.page import Block, file_tags

# With templates every called gene has a wave of its own, and the page numbers them in two bytes.
_MOST_WAVES = 20_000
# With more pairs of environments, the page has room for only the class of each change.
_DETAILED_PAIRS = 6
_CHANGED = ("shifted", "amplitude", "lost", "gained")


def gene_blocks(folder: Path, analysis: CycleAnalysis, core: pd.DataFrame) -> list[Block]:
    """Write the lists of genes, and return the table with the links to them."""
    data, genes = analysis.screen.data, analysis.genes
    lists = {}
    for name, tag in file_tags(data.environment_names).items():
        own = genes[(genes["environment"] == name) & (genes["status"] == "ok")]
        lists[f"cycling{tag}"] = own[own["cycling"]].sort_values("rank")["gene"].tolist()
        lists[f"background{tag}"] = own["gene"].tolist()
    return [_explorer(analysis, core), *common.write_gene_lists(folder, lists)]


def _explorer(analysis: CycleAnalysis, core: pd.DataFrame) -> Explorer:
    data = analysis.screen.data
    numbers, status = partial(_numbers, analysis), _words(analysis, "status")
    peaks = Peaks(
        called="Cycling",
        time=with_unit("Peak time", data.time_unit),
        margin=f"± ({analysis.screen.level:.0%})",
        periods=_periods(analysis),
    )
    columns = {"Environment": _words(analysis, "environment")} if len(status) > 1 else {}
    columns |= {
        "Rank": numbers("rank"),
        peaks.called: np.where(status == "ok", np.where(numbers("cycling"), "yes", "no"), ""),
        "Probability": numbers("probability"),
        "Correlation": numbers("score"),
        "q-value": numbers("q_value"),
        "Amplitude": numbers("amplitude"),
        peaks.time: numbers("peak_time"),
        peaks.margin: numbers("peak_time_upper") - numbers("peak_time"),
        "q-value at half the period": numbers("harmonic_q_value"),
    }
    order, changes = analysis.best_first, None
    if len(status) > 1 and any(analysis.cycles.values()):
        changes, compared = _changes(analysis)
        columns |= compared
        # If the page cannot hold every gene, it keeps those that cycle or change.
        notable = numbers("cycling").any(axis=0) | np.isin(compared["Change"], _CHANGED).any(axis=0)
        order = order[np.argsort(~notable[order], kind="stable")]
    columns = {k: v for k, v in columns.items() if v.dtype.kind != "f" or np.isfinite(v).any()}
    return Explorer(
        data,
        data.values,
        order,
        columns | common.status_column(status),
        partial(_curves, analysis),
        f"Expression ({value_unit(data)})",
        _caption(analysis),
        sorted_by="Rank",
        core=core,
        peaks=peaks if peaks.time in columns else None,
        changes=changes,
    )


def _numbers(analysis: CycleAnalysis, name: str) -> np.ndarray:
    """A column of genes.csv as (environments, genes); empty if this method has no such column."""
    column = analysis.genes.reindex(columns=[name])[name]
    return column.to_numpy(float, na_value=np.nan).reshape(len(analysis.cycles), -1)


def _words(analysis: CycleAnalysis, name: str) -> np.ndarray:
    return analysis.genes[name].to_numpy(object).reshape(len(analysis.cycles), -1)


def _periods(analysis: CycleAnalysis) -> np.ndarray:
    """Each row's period, to the digits that tell periods apart on a page."""
    periods = _numbers(analysis, "period")
    distinct, place = np.unique(periods, return_inverse=True)
    return np.array([float(f"{period:.5g}") for period in distinct])[place].reshape(periods.shape)


def _changes(analysis: CycleAnalysis) -> tuple[Changes, dict[str, np.ndarray]]:
    """The columns of changes.csv for the page, each as (pairs, genes)."""
    table = analysis.changes
    firsts = table.iloc[:: len(analysis.screen.data.genes)]
    pairs = list(zip(firsts["environment"], firsts["other_environment"], strict=True))
    columns = {"Change": table["change"].where(table["p_value"].notna(), "")}
    if len(pairs) <= _DETAILED_PAIRS:
        # Without a wave there is no ratio, and a wave that is absent on one side has no shift.
        called = table["cycling"] | table["other_cycling"]
        shift = table["shift" if analysis.rhythm == "steady" else "relative_shift"]
        columns |= {
            "Amplitude ratio": table["amplitude_ratio"].where(called),
            "Shift (cycles)": shift.where(called & ~table["change"].isin(["lost", "gained"])),
            "q-value of the change": table["q_value"],
        }
    arrays = {text: column.to_numpy().reshape(len(pairs), -1) for text, column in columns.items()}
    return Changes(pairs, list(columns), _CHANGED), arrays


def _curves(analysis: CycleAnalysis, environment: str, rows: np.ndarray) -> Curves:
    data = analysis.screen.data
    genes = analysis.genes.iloc[data.environment_names.index(environment) * len(data.genes) + rows]
    own, times = genes[list(PARAMETERS)].to_numpy(float), plotting_times(data, environment)
    period, sigma, amplitude, phase, intercept, slope = own.T
    known = np.isfinite(own).all(axis=1)
    basis_of, cultures = pd.factorize(np.where(known, period + 1j * sigma, np.nan))
    basis_of[basis_of >= _MOST_WAVES] = -1
    sizes = np.c_[amplitude * np.exp(1j * phase), harmonic_coefficients(genes)]
    harmonics = [1, 2] if sizes[:, 1].any() else [1]
    waves = np.array(
        [[wave(times, c.real / k, c.imag) for k in harmonics] for c in cultures[:_MOST_WAVES]],
        complex,
    ).reshape(-1, len(harmonics), len(times))
    bases = wave_columns(waves).mT.reshape(-1, 2 * len(harmonics), len(times))
    sizes = np.stack([sizes.real, sizes.imag], axis=-1)[:, : len(harmonics)]
    weights = np.c_[intercept, slope, sizes.reshape(len(rows), -1)]
    margins = None if analysis.screen.templates else _margins(analysis, environment)[rows]
    return Curves(times, bases, basis_of, weights, margins)


def _margins(analysis: CycleAnalysis, environment: str) -> np.ndarray:
    """Each gene's Cholesky factor of its wave's covariance, times Student's critical value."""
    calls = analysis.screen.calls[environment]
    (first, both), (_, second) = calls.wave.covariance.transpose(1, 2, 0)
    scale = np.sqrt(first.clip(1e-300))
    factor = np.c_[scale, both / scale, np.sqrt((second - (both / scale) ** 2).clip(0))]
    margins = np.full((len(analysis.screen.data.genes), 3), np.nan)
    margins[calls.rows] = factor * critical_value(analysis.screen.level, calls.wave.df)[:, None]
    return margins


def _caption(analysis: CycleAnalysis) -> str:
    points, level = "Points are the gene's values.", f"{analysis.screen.level:.0%}"
    if np.isnan(_numbers(analysis, "peak_time")).all():
        return points
    if analysis.screen.templates:
        return f"{points} A cycling gene has its own fitted curve, and ▼ marks its peak."
    fitted = "level and period" if analysis.rhythm == "steady" else "level, drift, period and σ"
    second = np.isfinite(_numbers(analysis, "harmonic_amplitude")).any()
    return (
        f"{points} The thick line is its wave, and the band is that wave's {level} confidence "
        f"interval at each time, with the {fitted} taken as known. ▼ marks the peak of a cycling "
        f"gene's wave, on its {level} interval."
        + " The dashed line adds the second harmonic, which makes a wave sharp or skewed."
        * bool(second)
    )
