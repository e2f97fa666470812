"""The section of both reports on the samples, in which a failed or swapped one can be seen."""

from functools import partial

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count, listing
from bayescycle.linear.terms import Adjustment
from bayescycle.plots.samples import Components, plot_components, plot_quality
from bayescycle.plots.style import with_unit
from bayescycle.report.page import Block, Figure, Table

# A sample is named if its nearest replicate is this many times as far as a sample of another time
# or environment.
_MISPLACED = 2.0
_MARKED_COLUMNS = 3


def sample_blocks(data: TimeCourse, quality: pd.DataFrame | None) -> list[Block]:
    """Show the analysed samples of `data`, and the table of sample_quality.csv if there is one."""
    components = Components.of(data)
    misplaced = misplaced_samples(components)
    blocks: list[Block] = []
    noisy = np.zeros(0, int)
    if quality is not None:
        kept = quality[quality["status"] != "left out"].reset_index(drop=True)
        noisy = kept[kept["status"] != "ok"].sort_values("weight").index.to_numpy()
        blocks.append(_account(quality))
    if len(misplaced):
        blocks.append(_misplaced_table(components, misplaced))
    blocks += _component_figures(components, pd.unique(np.r_[misplaced, noisy]))
    return blocks if quality is None else [*blocks, *_quality_blocks(data, quality)]


def misplaced_samples(components: Components) -> np.ndarray:
    """Return the samples that are far closer to another time or environment than to their own."""
    cell, distances = components.data.sample_table.cell, components.distances
    same = cell == cell[:, None]
    own, other = (np.where(among, distances, np.inf).min(axis=1) for among in (same, ~same))
    return np.flatnonzero(np.isfinite(own) & (own > _MISPLACED * other))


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


def _misplaced_table(components: Components, misplaced: np.ndarray) -> Table:
    data = components.data
    nearest = components.distances[misplaced].argmin(axis=1)
    unit, several = f" {data.time_unit}" * bool(data.time_unit), len(data.environment_names) > 1

    def cells(samples: np.ndarray) -> list[str]:
        return [f"{data.environments[i]}, " * several + f"{data.times[i]:g}{unit}" for i in samples]

    columns = {"Sample": data.samples[misplaced], "Labelled": cells(misplaced)}
    columns |= {"Most like": data.samples[nearest], "Which is": cells(nearest)}
    caption = "Check these labels: each sample is far more like another than like its replicates"
    return Table(caption, pd.DataFrame(columns), {heading: heading for heading in columns})


def _marks(data: TimeCourse) -> dict[str, np.ndarray]:
    """The environment and what the model allows for: as text, or as numbers for a covariate."""
    marks = {"Environment": data.environments} if len(data.environment_names) > 1 else {}
    adjustment = Adjustment.of(data.sample_table)
    headers = [*adjustment.terms, *filter(None, [adjustment.subject_column])]
    for header in headers[:_MARKED_COLUMNS]:
        texts = data.sheet[header]
        numbers = pd.to_numeric(texts, errors="coerce").astype(float)
        covariate = header != adjustment.subject_column and adjustment.terms[header].shape[1] == 1
        marks[header] = numbers if covariate and np.isfinite(numbers).all() else texts
    return marks


def _component_figures(components: Components, named: np.ndarray) -> list[Block]:
    if components.scores.shape[1] < 2:
        return []
    data = components.data
    replicated = len(data.sample_table.cells) < len(data.samples)
    caption = (
        f"Each point is a sample, placed by the {count(components.genes, 'most variable gene')}, "
        "before allowing for any batch or subject. "
    ) + (
        "Lines join replicates, so a long line marks a sample that may be swapped or poor."
        if replicated
        else "Lines join successive times, so a sharp detour marks a sample that may be swapped "
        "or poor."
    )
    draw = partial(plot_components, components, _marks(data), named)
    figures: list[Block] = [Figure.of("samples", draw, "Principal components", caption)]
    if components.scores.shape[1] >= 4:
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
