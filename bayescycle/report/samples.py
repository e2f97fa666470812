"""The section of both reports on the samples, in which a failed or swapped one can be seen."""

from functools import partial

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count, listing
from bayescycle.linear.terms import Adjustment
from bayescycle.plots.samples import Components, plot_components, plot_likeness, plot_quality
from bayescycle.plots.style import with_unit
from bayescycle.report import replicates
from bayescycle.report.methods import adjusted_for
from bayescycle.report.page import Block, Figure, Table

_MARKED_COLUMNS = 3


def sample_section(data: TimeCourse, quality: pd.DataFrame | None) -> tuple[list[Block], list[str]]:
    """Return the section and its warnings, for the samples of `data`, which were analysed.

    `quality` is the table of sample_quality.csv, if the procedure has one.
    """
    compared = replicates.compare_with_replicates(data)
    doubtful = compared[compared["ratio"] > replicates.DOUBTFUL]
    named, blocks = doubtful.index.to_numpy(int), list[Block]()
    if quality is not None:
        kept = quality[quality["status"] != "left out"].reset_index(drop=True)
        named = pd.unique(np.r_[named, kept[kept["status"] != "ok"].sort_values("weight").index])
        blocks.append(_account(quality))
    blocks += _component_figures(Components.of(data), named)
    blocks += _likeness_blocks(data, compared, doubtful)
    blocks += [] if quality is None else _quality_blocks(data, quality)
    suspects = data.samples[replicates.misplaced(data, compared)]
    warning = (
        "Much more like another time or environment than like their own replicates: "
        f'{listing(suspects, 20)}. They were analysed as labelled: see "The samples", and check '
        "the labels."
    )
    return blocks, [warning] * bool(len(suspects))


def _account(quality: pd.DataFrame) -> str:
    left, low = (quality["sample"][quality["status"] == s] for s in ("left out", "low weight"))
    text = f"All {count(len(quality), 'sample')} were analysed."
    if len(left):
        text = (
            f"Of {count(len(quality), 'sample')}, {len(quality) - len(left):,} were analysed. "
            f"Left out, with too few reads: {listing(left, 20)}."
        )
    if len(low):
        text += f" Much noisier than the rest, and given little weight: {listing(low, 20)}."
    return text


def _likeness_blocks(
    data: TimeCourse, compared: pd.DataFrame, doubtful: pd.DataFrame
) -> list[Block]:
    if compared.empty:
        return []
    rows, nearest = doubtful.index, doubtful["nearest"].to_numpy()
    caption = (
        f"Distances are in the {replicates.COMPARED_GENES} genes that best tell the times and "
        "environments apart. A swapped sample lies far above the dotted line."
    )
    draw = partial(plot_likeness, compared, data.samples[rows])
    figure = Figure.of("sample_likeness", draw, "Is each sample like its replicates?", caption)
    if doubtful.empty:
        return [figure]
    places = np.array(
        [
            f"{name}, " * (len(data.environment_names) > 1) + f"{time:g} {data.time_unit or ''}"
            for name, time in zip(data.environments, data.times, strict=True)
        ]
    )
    columns = {"Sample": data.samples[rows], "Labelled": places[rows]}
    columns |= {"Most like": data.samples[nearest], "Which is": places[nearest]}
    columns["Ratio of distances"] = doubtful["ratio"].to_numpy().round(1)
    caption = "Samples that are closer to another sample than to their replicates"
    return [figure, Table(caption, pd.DataFrame(columns), {text: text for text in columns})]


def _marks(data: TimeCourse) -> dict[str, np.ndarray]:
    """The environment and what the model allows for: as text, or as numbers for a covariate."""
    marks = {"Environment": data.environments} if len(data.environment_names) > 1 else {}
    adjustment = Adjustment.of(data.sample_table)
    for header in adjusted_for(data)[:_MARKED_COLUMNS]:
        texts = data.sheet[header]
        numbers = pd.to_numeric(texts, errors="coerce").astype(float)
        covariate = header != adjustment.subject_column and adjustment.terms[header].shape[1] == 1
        marks[header] = numbers if covariate and np.isfinite(numbers).all() else texts
    return marks


def _component_figures(components: Components, named: np.ndarray) -> list[Block]:
    if components.scores.shape[1] < 2:
        return []
    data = components.data
    replicated, marks = data.sample_table.replicated, _marks(data)
    kind = "most variable gene" if components.genes < (data.status == "ok").sum() else "gene"
    adjusted = len(marks) > (len(data.environment_names) > 1)
    caption = (
        f"Each point is a sample, placed by the {count(components.genes, kind)}"
        f"{', before any adjustment' * adjusted}. "
    ) + (
        "Lines join replicates."
        if replicated
        else "Lines join successive times, so a sharp detour marks a sample that may be swapped "
        "or poor."
    )
    draw = partial(plot_components, components, marks, named)
    figures: list[Block] = [Figure.of("samples", draw, "Principal components", caption)]
    # Without replicates, the path through time is the only check of the labels.
    if not replicated and components.scores.shape[1] >= 4:
        title = "The next two components"
        figures.append(Figure.of("samples_next", partial(draw, 2), title))
    return figures


def _quality_blocks(data: TimeCourse, quality: pd.DataFrame) -> list[Block]:
    columns = {"sample": "Sample"}
    columns |= {"environment": "Environment"} if len(data.environment_names) > 1 else {}
    columns |= {"time": with_unit("Time", data.time_unit), "depth": "Reads"}
    columns |= {"size_factor": "Size factor", "weight": "Weight", "status": "Status"}
    worst = quality.sort_values("weight", kind="stable")
    table = Table("Every sample, the noisiest first", worst, columns, "sample_quality.csv", True)
    if (quality["weight"] == 1).all():
        return [table]
    caption = (
        "A sample's weight falls as its noise rises, judged over all genes: twice the usual noise "
        "gives a quarter of the weight."
    )
    title = "Depth and weight" if quality["depth"].notna().all() else "Weights"
    return [Figure.of("sample_weights", partial(plot_quality, quality), title, caption), table]
