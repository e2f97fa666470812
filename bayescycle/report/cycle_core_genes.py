"""The core genes in the `cycle` report: whether they cycle, and when they peak."""

import numpy as np
import pandas as pd

from bayescycle.periods.analysis import CycleAnalysis
from bayescycle.periods.screening.columns import day_length
from bayescycle.periods.screening.rhythm import is_daily
from bayescycle.plots.style import with_unit
from bayescycle.report.core_genes import (
    SOURCE,
    TITLES,
    best_rows,
    calls_in_words,
    core_lists,
    described,
    figure_blocks,
    gene_columns,
)
from bayescycle.report.page import Block, Table

# With many environments, fewer genes are drawn, to keep the page small.
_DRAWN_GENES, _DRAWN_CURVES = 25, 80


def cycle_core_sections(analysis: CycleAnalysis, core: pd.DataFrame) -> dict[str, list[Block]]:
    """Return a section for each list of core genes that the data have and that suits the period."""
    return {
        TITLES[process]: _cycle_blocks(analysis, process, own)
        for process, own in core_lists(core).items()
        if _suits(analysis, process)
    }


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
    table["call"] = calls_in_words(table["cycling"], table["status"])
    # A gene that is not shown to cycle has no peak to report.
    table["peak_time"] = table["peak_time"].where(table["cycling"])
    columns = gene_columns(core) | ({"environment": "Environment"} if len(names) > 1 else {})
    columns |= {"call": "Cycles", "peak_time": with_unit("Peak time", data.time_unit)}
    columns |= {"amplitude": "Amplitude", "q_value": "q-value", "rank": "Rank"}
    ranks = table.groupby("place")["rank"].min().to_numpy(float, na_value=np.nan)
    most = int(np.clip(_DRAWN_CURVES // len(names), 2, _DRAWN_GENES))
    drawn = best_rows(core, ranks, most).sort_index()
    caption = "Points are the values, and thick lines the fitted waves."
    caption += " Of a gene's several rows, the best is drawn." * (not core["symbol"].is_unique)
    return [
        f"{described(core, process)} that are shown to cycle: {', '.join(tallies)}. {SOURCE}",
        *figure_blocks(process, analysis.plot_rows, drawn, drawn["symbol"], caption),
        Table("These genes in numbers", table, columns, "genes.csv", folded=True),
    ]
