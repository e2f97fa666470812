"""The data model: a gene-by-sample matrix and the design of its samples."""

import hashlib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescycle.data import limits, quality
from bayescycle.data.options import TRANSFORMS, check_choice
from bayescycle.data.ordering import sorted_design
from bayescycle.data.transforms import apply_transform
from bayescycle.data.wording import Caution, count, listing, quote, suggest
from bayescycle.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class TimeCourse:
    """Expression values, with the time, environment and replicate of every sample.

    Make one with `read`, `from_frame` or `from_arrays`. Genes keep their input order and may share
    a name. Samples are sorted by environment, time and replicate.

    Attributes
    ----------
    genes : array of str, shape (genes,)
    values : array of float, shape (genes, samples)
        On the scale that the models see. Missing values are NaN.
    samples, times, environments, replicates : arrays, shape (samples,)
    status : array of str, shape (genes,)
        "ok", or why no model can use the gene in these samples: "no values", "too few values"
        (under half), "all zero", "constant" or "too few counts" (never 10).
    time_unit : str or None
    transform : str
        What was done to the values as read: "none", "log2" or "counts".
    notes : tuple of str
        What was done to the input and what was odd about it, in plain sentences.
    warnings : tuple of str
        Those of the notes that call for a look, such as a sample that was left out.
    offset : float
    size_factors : array of float, shape (samples,), or None
        After a transform, `values` is log2(x / size_factors + offset).
    """

    genes: np.ndarray
    values: np.ndarray
    samples: np.ndarray
    times: np.ndarray
    environments: np.ndarray
    replicates: np.ndarray
    status: np.ndarray
    time_unit: str | None = None
    transform: str = "none"
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    offset: float = 0.0
    size_factors: np.ndarray | None = None

    @classmethod
    def from_arrays(
        cls,
        values: np.ndarray,
        times: Iterable[float],
        *,
        genes: Iterable[str] | None = None,
        environments: Iterable[str] | None = None,
        replicates: Iterable[str] | None = None,
        time_unit: str | None = None,
        transform: str = "none",
    ) -> "TimeCourse":
        """Build a time course from a gene-by-sample matrix and each column's design.

        Infinite values count as missing. Unlike `read`, this keeps every sample and looks for no
        odd ones, and by default it takes the values as they are.
        """
        try:
            matrix, moments = np.asarray(values, float), [float(time) for time in times]
        except (TypeError, ValueError) as error:
            raise InputError(f"The values and times must be numbers ({error}).") from None
        if matrix.ndim != 2 or not matrix.size:
            raise InputError(f"The values have shape {matrix.shape}. Give genes × samples.")
        limits.check_shape("The matrix", *matrix.shape)
        rows, columns = matrix.shape

        def labels(name: str, given: Iterable[Any] | None, size: int) -> list[str]:
            texts = [""] * size if given is None else [str(label) for label in given]
            if len(texts) != size:
                raise InputError(f"There are {len(texts)} {name} for values of {rows} × {columns}.")
            return texts

        labels("times", moments, columns)
        names = (f"gene{i + 1}" for i in range(rows)) if genes is None else genes
        data = arrange(
            np.where(np.isinf(matrix), np.nan, matrix),
            np.array(labels("genes", names, rows), object),
            moments,
            labels("environments", environments, columns),
            labels("replicates", replicates, columns),
            [""] * columns,
            time_unit=time_unit,
        )
        return data if transform == "none" else transformed(data, transform)

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, samples: Any = None, transform: str = "auto", **options: Any
    ) -> "TimeCourse":
        """Build a time course from genes × samples; the headers are times, or pass `samples`.

        The frame is read just as `read` reads a file, with the same options.
        """
        from bayescycle.data.reading import read

        return read(frame, samples, transform=transform, **options)

    @cached_property
    def environment_names(self) -> tuple[str, ...]:
        """The environments, in the order of their samples."""
        return tuple(dict.fromkeys(self.environments))

    @property
    def usable(self) -> Self:
        """The genes whose status is "ok"."""
        return self.take(self.status == "ok")

    @property
    def design(self) -> pd.DataFrame:
        """The sample sheet: sample, time, environment and replicate."""
        design = {"sample": self.samples, "time": self.times, "environment": self.environments}
        return pd.DataFrame(design | {"replicate": self.replicates})

    def to_frame(self) -> pd.DataFrame:
        """The values as genes × samples."""
        return pd.DataFrame(self.values, pd.Index(self.genes, name="gene"), self.samples)

    def fingerprint(self) -> str:
        """A hash of the usable genes' values, whatever their order and the unit of time."""
        usable = self.usable
        values = np.nan_to_num(usable.values, nan=np.inf) + 0.0
        rows = zip(usable.genes, values, strict=True)
        return hashlib.sha256(
            b"".join(sorted(g.encode() + v.tobytes() for g, v in rows))
        ).hexdigest()

    def select(self, genes: str | Iterable[str]) -> Self:
        """Keep the named genes, in the order given, with every row that has such a name."""
        rows = defaultdict(list)
        for row, name in enumerate(self.genes):
            rows[_composed(name)].append(row)
        wanted = [genes] if isinstance(genes, str) else genes
        names = list(dict.fromkeys(_composed(str(name)) for name in wanted))
        if not names:
            raise InputError("The list of genes is empty. Name at least one.")
        if unknown := [name for name in names if name not in rows]:
            shown = ", ".join(suggest(name, rows) for name in unknown[:5])
            more = f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else ""
            raise InputError(
                f"These genes are not in the data: {shown}{more}. Use the table's own names, "
                f"such as {listing(self.genes[:3])}."
            )
        return self.take(np.array([row for name in names for row in rows[name]]))

    def take(self, rows: np.ndarray) -> Self:
        """Keep genes by position or by a boolean mask."""
        return replace(
            self, genes=self.genes[rows], values=self.values[rows], status=self.status[rows]
        )

    def take_samples(self, columns: np.ndarray) -> Self:
        """Keep the samples of a boolean mask. Each gene's status is judged on those alone."""
        values = self.values[:, columns]
        if not values.shape[1]:
            raise InputError("No sample is selected. Keep at least one.")
        factors = None if self.size_factors is None else self.size_factors[columns]
        measured = values
        if self.transform != "none":
            measured = (2**values - self.offset) * (1 if factors is None else factors)
        return replace(
            self,
            values=values,
            samples=self.samples[columns],
            times=self.times[columns],
            environments=self.environments[columns],
            replicates=self.replicates[columns],
            size_factors=factors,
            status=quality.gene_status(measured, factors, self.offset),
        )

    def environment(self, name: str) -> Self:
        """Keep the samples of one environment, with each gene's status in it."""
        if name not in self.environment_names:
            raise InputError(
                f"There is no environment {quote(name)}. Choose from "
                f"{listing(self.environment_names, 20)}."
            )
        return (
            self
            if len(self.environment_names) == 1
            else self.take_samples(self.environments == name)
        )

    def with_notes(self, *notes: str) -> Self:
        """Add notes; those that are a `Caution` are warnings too."""
        cautions = (str(note) for note in notes if isinstance(note, Caution))
        return replace(
            self, notes=(*self.notes, *map(str, notes)), warnings=(*self.warnings, *cautions)
        )

    def __repr__(self) -> str:
        missing = int(np.isnan(self.values).sum())
        lines = [
            f"{count(len(self.genes), 'gene')} × {count(len(self.samples), 'sample')}, "
            f"{count(missing, 'missing value')}"
        ]
        for name in self.environment_names:
            times, copies = np.unique(self.times[self.environments == name], return_counts=True)
            fewest = f"{copies.min()} to " if copies.min() < copies.max() else ""
            shown = [f"{time:g}" for time in times]
            shown = shown if len(shown) <= 16 else [*shown[:8], "...", *shown[-2:]]
            lines.append(
                f"Environment {quote(name)}: {count(len(times), 'time')} × {fewest}"
                f"{count(int(copies.max()), 'replicate')}, at {', '.join(shown)} "
                f"{self.time_unit or ''}"
            )
        tally = Counter(self.status).most_common()
        lines.append("Genes: " + ", ".join(f"{number:,} {status}" for status, number in tally))
        lines += [f"- {note}" for note in self.notes if note not in self.warnings]
        lines += [f"Warning: {note}" for note in self.warnings]
        return "\n".join(map(str.rstrip, lines))


def arrange(
    values: np.ndarray,
    genes: np.ndarray,
    times: Sequence[float],
    environments: Sequence[str],
    replicates: Sequence[str],
    names: Sequence[str],
    **details: Any,
) -> TimeCourse:
    """Make a time course of values whose samples are in any order."""
    order, design = sorted_design(times, environments, replicates, names)
    ordered = np.empty(values.shape)
    # In blocks that fit the cache, since the values may lie column by column.
    for start in range(0, len(values), 2048):
        ordered[start : start + 2048] = values[start : start + 2048, order]
    return TimeCourse(genes, ordered, status=quality.gene_status(ordered), **design, **details)


def transformed(data: TimeCourse, transform: str) -> TimeCourse:
    """Transform values that are as read, and judge the genes on that footing."""
    check_choice("transform", transform, TRANSFORMS)
    if not np.isfinite(data.values).any():
        raise InputError("Every value is missing. Check that the right table was given.")
    done = apply_transform(data.values, transform, data.times, data.environments)
    return replace(
        data,
        values=done.values,
        status=quality.gene_status(data.values, done.size_factors),
        transform=done.name,
        notes=(*data.notes, done.note),
        offset=done.offset,
        size_factors=done.size_factors,
    )


def _composed(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFC", name)
