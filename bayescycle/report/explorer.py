"""The data behind a page's table of genes, packed to fit the room that the page has left."""

import base64
import json
from collections.abc import Callable, Mapping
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


@dataclass(frozen=True, eq=False)
class Curves:
    """Some genes' curves in one environment.

    A gene's curve is w₀ + w₁ t + Σ_p w₂₊ₚ basis[p](t), with w = `weights[gene]` and
    basis = `bases[basis_of[gene]]`. Without weights, the basis has one part, which is the curve.

    Attributes
    ----------
    times : array, shape (times,)
    bases : array, shape (bases, parts, times)
    basis_of : array of int, shape (genes,)
        -1 for a gene without a curve.
    weights : array, shape (genes, 2 + parts), optional
    """

    times: np.ndarray
    bases: np.ndarray
    basis_of: np.ndarray
    weights: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Explorer:
    """A table of genes that a reader can search and sort, and that draws the chosen gene.

    Attributes
    ----------
    data : TimeCourse
    values : array
        What to draw for each gene, at the samples of `data`.
    order : array
        The genes' positions, most notable first. The last are dropped if the page is full.
    columns : mapping of str to array
        By heading, each (rows for each gene, genes). Text gets a filter.
    curves : callable
        Gives the `Curves` of an environment, for the genes at some positions.
    """

    data: TimeCourse
    values: np.ndarray
    order: np.ndarray
    columns: Mapping[str, np.ndarray]
    curves: Callable[[str, np.ndarray], Curves]
    quantity: str
    caption: str
    sorted_by: str

    def as_json(self, room: int) -> str:
        """Return at most about `room` bytes of JSON, escaped for use in a script element."""
        rows, listed = _as_many_as_fit(self._rows, self.order, int(room * _ROWS_SHARE))
        series, _ = _as_many_as_fit(self._series, self.order[:listed], room - len(rows))
        return f'{{"table":{rows},"chart":{series}}}'

    def _rows(self, genes: np.ndarray) -> dict[str, Any]:
        columns: list[dict[str, Any]] = []
        for heading, values in self.columns.items():
            cells = values[:, genes].T.ravel()
            if cells.dtype.kind == "f":
                columns.append({"heading": heading, "numbers": _encode(cells, "<f4")})
                continue
            codes, levels = pd.factorize(cells, sort=True)
            width = 1 if len(levels) <= 256 else 2
            codes = _encode(codes, f"<u{width}")
            columns.append(
                {"heading": heading, "codes": codes, "width": width, "levels": list(levels)}
            )
        names = self.data.genes[genes].tolist()
        total = len(self.order)
        return {"genes": names, "total": total, "columns": columns, "sortedBy": self.sorted_by}

    def _series(self, genes: np.ndarray) -> dict[str, Any]:
        data, shared, environments = self.data, TimeAxis.of(self.data), []
        overlaid = len(data.environment_names) <= 3
        for i, name in enumerate(data.environment_names):
            own, curves = data.environments == name, self.curves(name, genes)
            axis = shared if overlaid else TimeAxis(np.unique(data.times[own]), data.time_unit)
            ticks = axis.ticks(8 if overlaid else 4)
            environments.append(
                {
                    "name": name,
                    "colour": COLOURS[i % len(COLOURS)],
                    "samples": np.flatnonzero(own).tolist(),
                    "x": axis.fraction(data.times[own]).round(4).tolist(),
                    "ticks": list(
                        zip(axis.fraction(ticks).tolist(), time_labels(ticks), strict=True)
                    ),
                    "timeLabel": axis.title,
                    "curveTimes": curves.times.tolist(),
                    "curveX": axis.fraction(curves.times).round(4).tolist(),
                    "parts": curves.bases.shape[1],
                    "bases": _quantise(curves.bases.reshape(-1, len(curves.times)), 2),
                    "basisOf": _encode(curves.basis_of + 1, "<u2"),
                    "weights": None if curves.weights is None else _encode(curves.weights, "<f4"),
                }
            )
        return {
            "genes": len(genes),
            "values": _quantise(self.values[genes], 1),
            "environments": environments,
            "overlaid": overlaid,
            "quantity": self.quantity,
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


def _encode(values: np.ndarray, kind: str) -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(np.ascontiguousarray(values, kind).tobytes()).decode()


def _quantise(rows: np.ndarray, width: int) -> dict[str, Any]:
    """Store each value in `width` bytes, as steps across its row's range; 0 stands for missing."""
    low = np.fmin.reduce(rows, axis=1, keepdims=True)
    step = (np.fmax.reduce(rows, axis=1, keepdims=True) - low) / (256**width - 2)
    codes = np.nan_to_num(np.rint((rows - low) / np.where(step > 0, step, 1)) + 1)
    return {
        "codes": _encode(codes, f"<u{width}"),
        "width": width,
        "length": rows.shape[1],
        "scales": _encode(np.hstack([low, step]), "<f4"),
    }
