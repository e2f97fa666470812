"""The first section of both reports: the clock and cell-cycle genes that a reader looks for."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from bayescycle.annotation.core_genes import find_core_genes
from bayescycle.data.timecourse import TimeCourse
from bayescycle.mixture.fit import MixtureFit
from bayescycle.periods.analysis import CycleAnalysis
from bayescycle.periods.screening.columns import day_length
from bayescycle.periods.screening.rhythm import is_daily
from bayescycle.plots.style import label, with_unit
from bayescycle.report.page import Block, Figure, Table, slug

_TITLES = {"clock": "Core clock genes", "cell cycle": "Core cell-cycle genes"}
# With many environments, fewer genes are drawn, to keep the page small.
_DRAWN_GENES, _DRAWN_CURVES = 25, 80
_DRAWN_IN_CLUSTERS = 5
_SOURCE = "A language model chose this list as a quick check; it is not a curated resource."


def cycle_core_sections(analysis: CycleAnalysis) -> dict[str, list[Block]]:
    """Return a section for each list of core genes that the data have and that suits the period."""
    return {
        _TITLES[process]: _cycle_blocks(analysis, process, core)
        for process, core in _core_lists(analysis.screen.data).items()
        if _suits(analysis, process)
    }


def cluster_core_sections(fit: MixtureFit, genes: pd.DataFrame) -> dict[str, list[Block]]:
    """Return a section for each list of core genes. `genes` is the table of genes.csv."""
    return {
        _TITLES[process]: _cluster_blocks(fit, genes, process, core)
        for process, core in _core_lists(fit.data).items()
    }


def _core_lists(data: TimeCourse) -> dict[str, pd.DataFrame]:
    core = find_core_genes(data.genes, data.names)
    return {process: own for process in _TITLES if len(own := core[core["process"] == process])}


def _suits(analysis: CycleAnalysis, process: str) -> bool:
    """A daily period suits the clock. So may it the cell cycle, but only in a released culture."""
    screen = analysis.screen
    periods = [screen.cultures[name].period for name, found in analysis.cycles.items() if found]
    daily = any(is_daily(period, day_length(screen.data.time_unit)) for period in periods)
    if process == "clock":
        return daily or not periods
    return analysis.rhythm == "released" or (bool(periods) and not daily)


def _cycle_blocks(analysis: CycleAnalysis, process: str, core: pd.DataFrame) -> list[Block]:
    data, rows = analysis.screen.data, core["row"].to_numpy()
    names = data.environment_names
    parts, tallies = [], []
    for name, genes in analysis.genes.groupby("environment", sort=False):
        own = genes.iloc[rows].assign(symbol=core["symbol"].to_numpy(), place=range(len(core)))
        tested = own[own["status"] == "ok"].groupby("symbol")["cycling"].any()
        tally = f"{tested.sum()} of {len(tested)}" if len(tested) else "none could be analysed"
        tallies.append(tally + f" in {name}" * (len(names) > 1))
        parts.append(own)
    table = pd.concat(parts).sort_values("place", kind="stable")
    table["call"] = _calls(table["cycling"], table["status"])
    # A gene that is not shown to cycle has no peak to report.
    table["peak_time"] = table["peak_time"].where(table["cycling"])
    columns = _gene_columns(core) | ({"environment": "Environment"} if len(names) > 1 else {})
    columns |= {"call": "Cycles", "peak_time": with_unit("Peak time", data.time_unit)}
    columns |= {"amplitude": "Amplitude", "q_value": "q-value", "rank": "Rank"}
    ranks = table.groupby("place")["rank"].min().to_numpy(float, na_value=np.nan)
    most = int(np.clip(_DRAWN_CURVES // len(names), 2, _DRAWN_GENES))
    drawn = _best(core, ranks, most).sort_index()
    caption = "Points are the values, and thick lines the fitted waves."
    caption += " Of a gene's several rows, the best is drawn." * (not core["symbol"].is_unique)
    return [
        f"{_described(core, process)} that are shown to cycle: {', '.join(tallies)}. {_SOURCE}",
        *_figure(process, analysis.plot_rows, drawn, drawn["symbol"], caption),
        Table("These genes in numbers", table, columns, "genes.csv", folded=True),
    ]


def _cluster_blocks(
    fit: MixtureFit, genes: pd.DataFrame, process: str, core: pd.DataFrame
) -> list[Block]:
    table = genes.iloc[core["row"]].assign(symbol=core["symbol"].to_numpy())
    placed = table.dropna(subset="cluster")
    columns, tallies = _gene_columns(core) | {"cluster": "Cluster"}, []
    for column, verb in {"responds": "respond over time", "differs": "differ"}.items():
        if column in genes and genes[column].notna().any():
            tallies.append(f"{placed['symbol'][placed[column].fillna(False)].nunique()} to {verb}")
            table[column] = _calls(table[column], table["status"])
            columns[column] = column.capitalize()
    text = f"{_described(core, process)}: {placed['symbol'].nunique()} were analysed"
    text += f", and the tests show {' and '.join(tallies)}" * bool(tallies and len(placed))
    sizes = fit.profiles.iloc[core["row"]].std(axis=1).to_numpy()
    drawn = _best(core, np.where(table["cluster"].isna(), np.nan, -sizes), _DRAWN_IN_CLUSTERS)
    titles = [f"{g.symbol} (cluster {genes['cluster'].iloc[g.row]})" for g in drawn.to_records()]
    caption = "These vary most. Thick lines are their clusters' curves."
    return [
        f"{text}. {_SOURCE}",
        *_figure(process, fit.plot_rows, drawn, titles, caption),
        Table("These genes in numbers", table, columns, "genes.csv", folded=True),
    ]


def _described(core: pd.DataFrame, process: str) -> str:
    return f"{core['species'].iloc[0]} {_TITLES[process]}".capitalize()


def _gene_columns(core: pd.DataFrame) -> dict[str, str]:
    same = (core["symbol"] == core["gene"]).all()
    return {"symbol": "Gene"} | ({} if same else {"gene": "In the data"})


def _calls(called: pd.Series, status: pd.Series) -> np.ndarray:
    """Put calls into words. A test that finds nothing has not shown that there is nothing."""
    words = np.where(called.fillna(False).to_numpy(bool), "yes", "undecided").astype(object)
    words[called.isna().to_numpy()] = "not tested"
    return np.where(status == "ok", words, "not analysed: " + status.to_numpy(object))


def _best(core: pd.DataFrame, costs: np.ndarray, most: int) -> pd.DataFrame:
    """The `most` genes of least cost, each by its best row. A row that costs NaN is left out."""
    ranked = core.assign(cost=costs).dropna(subset="cost").sort_values("cost", kind="stable")
    return ranked.drop_duplicates("symbol").head(most)


def _figure(
    process: str,
    plot_rows: Callable[[np.ndarray], np.ndarray],
    drawn: pd.DataFrame,
    titles: Iterable[str],
    caption: str,
) -> list[Block]:
    def draw() -> np.ndarray:
        axes = plot_rows(drawn["row"].to_numpy())
        # The data may know these genes by their identifiers alone.
        for ax, title in zip(axes, titles, strict=True):
            label(ax, title=title)
        return axes

    return (
        [Figure.of(f"core_{slug(process)}", draw, "Values and curves", caption)]
        if len(drawn)
        else []
    )
