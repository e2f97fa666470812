"""The data behind a page's table of genes, packed to fit the room that the page has left."""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.plots.style import COLOURS
from bayescycle.plots.time_axis import TimeAxis, time_labels

# The rows may take this share of the room. The rest is for the values and the curves.
_ROWS_SHARE = 0.6
_TRIED_GENES = 2000
# A table with more columns than this needs the page's whole width, and the chart goes below it.
_COLUMNS_BESIDE_CHART = 9
_MOST_OVERLAID = 3


@dataclass(frozen=True, eq=False)
class Curves:
    """Some genes' curves in one environment.

    A gene's basis is b = `bases[basis_of[gene]]`. Without weights, its three parts are the curve
    itself and the lower and upper ends of the band. With w = `weights[gene]`,

        curve(t) = w₀ + w₁ t + w₂ b₀(t) + w₃ b₁(t)

    and any further pair of parts is a second harmonic. With m = `margins[gene]`, the band reaches
    √((m₀ b₀(t) + m₁ b₁(t))² + (m₂ b₁(t))²) to each side of the curve.

    Attributes
    ----------
    times : array, shape (times,)
    bases : array, shape (bases, parts, times)
    basis_of : array of int, shape (genes,)
        -1 for a gene without a curve.
    weights : array, shape (genes, 2 + parts), optional
    margins : array, shape (genes, 3), optional
    """

    times: np.ndarray
    bases: np.ndarray
    basis_of: np.ndarray
    weights: np.ndarray | None = None
    margins: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Peaks:
    """The headings of the columns that say whether and when a gene peaks, and each row's period."""

    called: str
    time: str
    margin: str
    periods: np.ndarray


@dataclass(frozen=True)
class Changes:
    """The columns that have a value for each of some `pairs` of environments.

    The first of the `headings` holds classes, of which those in `changed` count as a change.
    """

    pairs: Sequence[tuple[str, str]]
    headings: Sequence[str]
    changed: Sequence[str]


@dataclass(frozen=True, eq=False)
class Explorer:
    """A table of genes to search, filter, sort and save, which draws the chosen gene.

    Attributes
    ----------
    data : TimeCourse
    values : array
        What to draw for each gene, at the samples of `data`.
    order : array
        The genes' positions, most notable first. The last are dropped if the page is full.
    columns : mapping of str to array
        By heading, each (rows for each gene, genes), or (pairs, genes) for those of `changes`.
        Text gets a filter.
    curves : callable
        Gives the `Curves` of an environment, for the genes at some positions.
    core : DataFrame
        That of `find_core_genes`. The search knows these genes by their symbols too.
    """

    data: TimeCourse
    values: np.ndarray
    order: np.ndarray
    columns: Mapping[str, np.ndarray]
    curves: Callable[[str, np.ndarray], Curves]
    quantity: str
    caption: str
    sorted_by: str
    core: pd.DataFrame
    peaks: Peaks | None = None
    changes: Changes | None = None

    @property
    def wide(self) -> bool:
        return len(self.columns) + (self.data.names is not None) > _COLUMNS_BESIDE_CHART

    def as_json(self, room: int) -> str:
        """Return at most about `room` bytes of JSON, escaped for use in a script element."""
        rows, listed = _as_many_as_fit(self._rows, self.order, int(room * _ROWS_SHARE))
        series, _ = _as_many_as_fit(self._series, self.order[:listed], room - len(rows))
        return f'{{"table":{rows},"chart":{series}}}'

    def _rows(self, genes: np.ndarray) -> dict[str, Any]:
        data, peaks, changes = self.data, self.peaks, self.changes
        rows: dict[str, Any] = {
            "genes": data.genes[genes].tolist(),
            "names": None if data.names is None else data.names[genes].tolist(),
            "symbols": self._symbols(genes),
            "total": len(self.order),
            "rowsPerGene": len(next(iter(self.columns.values()))),
            "columns": [
                {"heading": heading, **_pack_column(values[:, genes].T.ravel())}
                for heading, values in self.columns.items()
            ],
            "sortedBy": self.sorted_by,
        }
        if peaks:
            rows["peaks"] = vars(peaks) | {"periods": _levels(peaks.periods[:, genes].T.ravel())}
        if changes:
            pairs = [
                {"name": " to ".join(pair), "rows": list(map(data.environment_names.index, pair))}
                for pair in changes.pairs
            ]
            rows["changes"] = vars(changes) | {"pairs": pairs}
        return rows

    def _symbols(self, genes: np.ndarray) -> dict[str, list[str]]:
        """The symbols of the core genes, by their positions among `genes`."""
        places = pd.Index(genes).get_indexer(self.core["row"])
        symbols = self.core[["symbol", "other_symbol"]].to_numpy().tolist()
        return {str(place): own for place, own in zip(places, symbols, strict=True) if place >= 0}

    def _series(self, genes: np.ndarray) -> dict[str, Any]:
        data, shared, environments = self.data, TimeAxis.of(self.data), []
        overlaid = len(data.environment_names) <= _MOST_OVERLAID
        for i, name in enumerate(data.environment_names):
            own, curves = data.environments == name, self.curves(name, genes)
            axis = shared if overlaid else TimeAxis(np.unique(data.times[own]), data.time_unit)
            ticks, start = axis.ticks(8 if overlaid else 6), axis.times[0]
            environments.append(
                {
                    "name": name,
                    "colour": COLOURS[i % len(COLOURS)],
                    "samples": np.flatnonzero(own).tolist(),
                    "times": data.times[own].tolist(),
                    "stretch": axis.stretched and {"start": start, "step": axis.times[1] - start},
                    "ticks": list(zip(ticks.tolist(), time_labels(ticks), strict=True)),
                    "timeLabel": axis.title,
                    "curveTimes": curves.times.tolist(),
                    "parts": curves.bases.shape[1],
                    "bases": _quantise(curves.bases.reshape(-1, len(curves.times)), 2),
                    "basisOf": _codes(curves.basis_of + 1, 2),
                    "weights": None if curves.weights is None else _numbers(curves.weights, 4),
                    "margins": None if curves.margins is None else _numbers(curves.margins, 2),
                }
            )
        return {
            "genes": len(genes),
            "values": _quantise(self.values[genes], 1),
            "environments": environments,
            "overlaid": overlaid,
            "quantity": self.quantity,
            "timeUnit": data.time_unit,
        }


def _as_many_as_fit(
    pack: Callable[[np.ndarray], dict[str, Any]], genes: np.ndarray, room: int
) -> tuple[str, int]:
    """Return the JSON of the longest run of first genes that fits, and their number."""

    def text(count: int) -> str:
        packed = json.dumps(pack(genes[:count]), separators=(",", ":"), allow_nan=False)
        return packed.replace("<", r"\u003c")

    count = min(len(genes), _TRIED_GENES)
    packed = text(count)
    # The cost of a gene is judged from a few, so that a huge table is never packed whole.
    if len(packed) <= room and count < len(genes):
        fixed = len(text(1))
        count = min(len(genes), count * (room - fixed) // max(len(packed) - fixed, 1))
        packed = text(count)
    while len(packed) > room and count > 1:
        count = max(int(0.97 * count * room / len(packed)), 1)
        packed = text(count)
    return packed, count


def _pack_column(cells: np.ndarray) -> dict[str, Any]:
    if cells.dtype.kind != "f":
        return _levels(cells)
    known = cells[~np.isnan(cells)]
    if (known == np.rint(known)).all():
        return {"whole": True, **_numbers(cells, 4)}
    # A q-value can be too small for a 32-bit float.
    if (known >= 0).all() and (known[known > 0] < np.finfo("f4").tiny).any():
        with np.errstate(divide="ignore"):
            return {"logarithms": True, **_numbers(np.log(cells), 4)}
    return _numbers(cells, 3)


def _levels(cells: np.ndarray) -> dict[str, Any]:
    """Store the distinct values, and each cell's place among them."""
    codes, levels = pd.factorize(cells, sort=True, use_na_sentinel=False)
    shown = [None if pd.isna(level) else level for level in levels.tolist()]
    return {"levels": shown, **_codes(codes, 1 if len(levels) <= 256 else 2)}


def _codes(codes: np.ndarray, width: int) -> dict[str, Any]:
    packed = np.ascontiguousarray(codes, f"<u{width}").tobytes()
    return {"codes": base64.b64encode(packed).decode(), "width": width}


def _numbers(values: np.ndarray, width: int) -> dict[str, Any]:
    """Store the leading `width` bytes of 32-bit floats: 2, 3 or 4 keep about 2, 5 or 7 digits."""
    with np.errstate(over="ignore"):
        bits = np.ascontiguousarray(values, "f4").ravel().view("u4")
    rounded = (bits + 256 ** (4 - width) // 2).astype(">u4")
    packed = rounded.view("u1").reshape(-1, 4)[:, :width].tobytes()
    return {"numbers": base64.b64encode(packed).decode(), "width": width}


def _quantise(rows: np.ndarray, width: int) -> dict[str, Any]:
    """Store each value in `width` bytes, as steps across its row's range; 0 stands for missing."""
    low = np.fmin.reduce(rows, axis=1, keepdims=True)
    step = (np.fmax.reduce(rows, axis=1, keepdims=True) - low) / (256**width - 2)
    codes = np.nan_to_num(np.rint((rows - low) / np.where(step > 0, step, 1)) + 1)
    scales = _numbers(np.hstack([low, step]), 4)
    return {**_codes(codes, width), "length": rows.shape[1], "scales": scales}
