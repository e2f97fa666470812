"""The data model, a gene-by-sample matrix with the design of its samples, and how to read one."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescycle.data import limits, quality
from bayescycle.data.cleaning import clean
from bayescycle.data.design import Design
from bayescycle.data.identifiers import GeneIndex
from bayescycle.data.measurements import Measurements
from bayescycle.data.options import TRANSFORMS, check_choice
from bayescycle.data.readers.experiment import read_measurements
from bayescycle.data.readers.gene_annotations import read_names
from bayescycle.data.transforms import apply_transform, undo_transform
from bayescycle.data.vocabulary import CONTROL
from bayescycle.data.wording import Caution, count, listing, option, quote, suggest
from bayescycle.errors import InputError

_DESIGN_FIELDS = tuple(item.name for item in fields(Design))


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
        What was done to the values as read: "none", "log2", "counts" or "ct".
    notes : tuple of str
        What was done to the input and what was odd about it, in plain sentences.
    warnings : tuple of str
        Those of the notes that call for a look, such as a sample that was left out.
    offset : float
    size_factors : array of float, shape (samples,), or None
        After "log2" or "counts", `values` is log2(x / size_factors + offset). Logarithms that
        had to be normalised have size factors too, with x = 2^value − offset.
    counts : array of float, shape (genes, samples), or None
        The counts as read, if the transform was "counts".
    sheet : dict of arrays of str, shape (samples,)
        Each column of the sample sheet, as text under its own header.
    sheet_roles : dict of tuples of str
        The headers in `sheet` that gave the "sample", "time", "time_unit", "environment" and
        "replicate", and those to "adjust" for. A role that no column gave is absent.
    names : array of str, shape (genes,), or None
        Common names, such as symbols, for the identifiers in `genes`. Empty where unknown.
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
    counts: np.ndarray | None = None
    sheet: dict[str, np.ndarray] = field(default_factory=dict)
    sheet_roles: dict[str, tuple[str, ...]] = field(default_factory=dict)
    names: np.ndarray | None = None

    @classmethod
    def from_arrays(
        cls,
        values: np.ndarray,
        times: Iterable[float],
        *,
        genes: Iterable[str] | None = None,
        environments: Iterable[str] | None = None,
        replicates: Iterable[str] | None = None,
        columns: Mapping[str, Iterable[Any]] | None = None,
        time_unit: str | None = None,
        transform: str = "none",
    ) -> "TimeCourse":
        """Build a time course from a gene-by-sample matrix and each column's design.

        Infinite values count as missing. Unlike `read`, this keeps every sample and looks for no
        odd ones, and by default it takes the values as they are. `columns` maps the name of each
        further column of the sample sheet, such as a batch, to its value in every sample.
        """
        try:
            matrix, moments = np.asarray(values, float), [float(time) for time in times]
        except (TypeError, ValueError) as error:
            raise InputError(f"The values and times must be numbers ({error}).") from None
        if matrix.ndim != 2 or not matrix.size:
            raise InputError(f"The values have shape {matrix.shape}. Give genes × samples.")
        limits.check_shape("The matrix", *matrix.shape)
        rows, width = matrix.shape

        def labels(name: str, given: Iterable[Any] | None, size: int) -> list[str]:
            texts = [""] * size if given is None else [str(label) for label in given]
            if len(texts) != size:
                raise InputError(f"There are {len(texts)} {name} for values of {rows} × {width}.")
            return texts

        labels("times", moments, width)
        names = (f"gene{i + 1}" for i in range(rows)) if genes is None else genes
        sheet = {
            str(header): labels(f"entries in the column {quote(header)}", _cells(column), width)
            for header, column in ({} if columns is None else columns).items()
        }
        measured = Measurements.from_unsorted(
            np.array(labels("genes", names, rows), object),
            np.where(np.isinf(matrix), np.nan, matrix),
            names=[""] * width,
            times=moments,
            environments=labels("environments", environments, width),
            replicates=labels("replicates", replicates, width),
            sheet=sheet,
            sheet_roles={},
            time_unit=time_unit,
        )
        if transform == "none":
            return _untransformed(measured, quality.gene_status(measured.values))
        return _transformed(measured, transform)

    @classmethod
    def from_frame(
        cls, frame: pd.DataFrame, samples: Any = None, transform: str = "auto", **options: Any
    ) -> "TimeCourse":
        """Build a time course from genes × samples; the headers are times, or pass `samples`.

        The frame is read just as `read` reads a file, with the same options.
        """
        return read(frame, samples, transform=transform, **options)

    @cached_property
    def sample_table(self) -> Design:
        """The design as the models use it, with each sample's position in time and environment."""
        return Design(**{name: getattr(self, name) for name in _DESIGN_FIELDS})

    @property
    def environment_names(self) -> tuple[str, ...]:
        """The environments, in the order of their samples."""
        return self.sample_table.names

    @property
    def labels(self) -> np.ndarray:
        """Each gene's common name where that is known, and otherwise its identifier."""
        if self.names is None:
            return self.genes
        return np.where(self.names == "", self.genes, self.names)

    @cached_property
    def gene_index(self) -> GeneIndex:
        """What finds the rows of an identifier or a name."""
        return GeneIndex(self.genes, self.names)

    @property
    def usable(self) -> Self:
        """The genes whose status is "ok"."""
        return self.take(self.status == "ok")

    @property
    def design(self) -> pd.DataFrame:
        """The sample sheet: sample, time, environment and replicate, then its other columns."""
        return self.sample_table.to_frame()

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
        """Keep genes in the order given, with every row that has such an identifier or name.

        Identifiers win over names, and those of Ensembl match in any version.
        """
        index = self.gene_index
        names = list(dict.fromkeys(map(str, [genes] if isinstance(genes, str) else genes)))
        if not names:
            raise InputError("The list of genes is empty. Name at least one.")
        if unknown := [name for name in names if not index.rows(name)]:
            shown = ", ".join(suggest(name, index.spellings) for name in unknown[:5])
            more = f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else ""
            raise InputError(
                f"These genes are not in the data: {shown}{more}. Use the table's own names, "
                f"such as {listing(self.genes[:3])}."
            )
        return self.take(pd.unique(np.concatenate([index.rows(name) for name in names])))

    def take(self, rows: np.ndarray) -> Self:
        """Keep genes by position or by a boolean mask."""
        return replace(
            self,
            genes=self.genes[rows],
            values=self.values[rows],
            status=self.status[rows],
            names=None if self.names is None else self.names[rows],
            counts=None if self.counts is None else self.counts[rows],
        )

    def take_samples(self, columns: np.ndarray) -> Self:
        """Keep the samples of a boolean mask. Each gene's status is judged on those alone."""
        design, values = self.sample_table.take(columns), self.values[:, columns]
        factors = None if self.size_factors is None else self.size_factors[columns]
        measured = values
        if factors is not None or self.transform == "log2":
            measured = undo_transform(values, self.offset, factors)
        counted = factors if self.transform == "counts" else None
        return replace(
            self,
            values=values,
            counts=None if self.counts is None else self.counts[:, columns],
            size_factors=factors,
            status=quality.gene_status(measured, counted, self.offset, values),
            **_as_fields(design),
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

    def rows_of(self, genes: str | Iterable[str]) -> np.ndarray:
        """Return the positions of the named genes, with every row of a name that is repeated."""
        names = self.select([genes] if isinstance(genes, str) else genes).genes
        return np.concatenate([np.flatnonzero(self.genes == name) for name in dict.fromkeys(names)])

    def with_reference(self, name: str | None = None) -> Self:
        """Put first the environment that the others are set against.

        By default, those named like a control come first: "wt", "control", "mock", "Liver_WT".
        """
        if name is not None:
            self.environment(name)
        ranks = {
            other: _likeness_to_control(other) if name is None else other == name
            for other in self.environment_names
        }
        order = np.argsort([-int(ranks[other]) for other in self.environments], kind="stable")
        if (np.diff(order) > 0).all():
            return self
        return replace(self.take_samples(order), status=self.status)

    def adjusted_for(self, columns: str | Iterable[str] | None) -> Self:
        """Name the columns of the sheet that models allow for, as categories or as numbers.

        "none", or no names, allows for none. None changes nothing: by default, models allow for
        the columns that name a batch or a subject.
        """
        if columns is None:
            return self
        names = [columns] if isinstance(columns, str) else list(columns)
        headers = {header.casefold(): header for header in self.sheet}
        chosen = []
        for name in [] if names == ["none"] else names:
            header = name if name in self.sheet else headers.get(str(name).casefold())
            if header is None:
                raise InputError(
                    f"{option('adjust')} names {suggest(name, self.sheet)}, which is not a column "
                    f"of the sample sheet. It has {listing(self.sheet, 20) or 'none'}."
                )
            for role in ("time", "environment"):
                if header in self.sheet_roles.get(role, ()):
                    raise InputError(
                        f"{option('adjust')} names {quote(header)}, which gives the {role}, and so "
                        "is what the models test. Name other columns."
                    )
            chosen.append(header)
        roles = self.sheet_roles | {"adjust": tuple(dict.fromkeys(chosen))}
        return replace(self, sheet_roles=roles)

    def with_names(self, names: Any) -> Self:
        """Take the genes' common names from a table, a Series or a dict. None changes nothing."""
        return self if names is None else replace(self, names=read_names(names, self.genes))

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


def read(
    source: Any,
    samples: Any = None,
    *,
    transform: str = "auto",
    adjust: str | Iterable[str] | None = None,
    names: Any = None,
    **options: Any,
) -> TimeCourse:
    """Read a time course, put it on a log scale, and note anything odd about it.

    Most files need no options. Where one is ambiguous, the error names the option that settles it.

    Parameters
    ----------
    source : path, DataFrame, xarray object or AnnData, or a list or dict of them
        A wide or long table, or one file for each sample. Files may be delimited text (also .gz,
        .bz2 or .xz), workbooks or .h5ad. The keys of a dict name the environments of its tables.
    samples : path or DataFrame, optional
        A sample sheet, with the columns sample and time, and optionally environment and
        replicate. Without one, the design is read from the table.
    transform : {"auto", "none", "log2", "counts", "ct"}
        "counts" applies size factors and a logarithm, "log2" only the logarithm, and "ct" negates
        qPCR cycle thresholds. "auto" chooses from the values, and adds size factors where they
        are needed.
    adjust : sequence of str or "none", optional
        The columns of the sheet that models allow for. By default, batches and subjects.
    names : path, DataFrame, Series or dict, optional
        Common names for the identifiers. By default, a column of symbols in the table.

    Other Parameters
    ----------------
    times : sequence
        The time of each sample column, from left to right.
    time_unit : str
        The unit of times that have none. Times that have one are converted to it.
    sheets : sequence of str
        The sheets of a workbook to read.
    join : {"replicates", "environments"}
        What several files or sheets are to each other.
    environments : sequence of str
        The environment of each file or sheet, or of each sample of a single table.
    gene_column, value_column : str
        The table's identifiers and, if it is long or has several measures, its values.
    sample_column, time_column, replicate_column : str
        Columns of the sample sheet or of a long table. The time may be "DAYS,HOURS", which add up.
    environment_columns : sequence of str
        The columns that together make the environment; empty for none.
    ignore : sequence of str
        Columns, rows or samples to leave out.
    missing : sequence of str
        Further spellings of a missing value.
    decimal : {".", ","}
    separator, encoding : str
    layer : str
        The layer of an AnnData, the variable of an xarray Dataset, or a plate reader's read.

    Returns
    -------
    TimeCourse
        Printing it shows the design as it was understood, and what was done.

    Raises
    ------
    InputError
        If the input is unreadable, ambiguous or too large.
    """
    check_choice("transform", transform, TRANSFORMS)
    measured = read_measurements(source, samples, adjust=adjust, **options)
    return prepare(measured, transform).adjusted_for(adjust).with_names(names)


def prepare(measured: Measurements, transform: str) -> TimeCourse:
    """Clean and transform values that are as read, and note what looks wrong in them."""
    data = _transformed(clean(measured, transform), transform)
    return data.with_notes(
        *quality.notes_on_gene_names(data.genes),
        *quality.notes_on_outliers(data.values, data.status == "ok", data.sample_table),
    )


def _untransformed(measured: Measurements, status: np.ndarray) -> TimeCourse:
    return TimeCourse(
        measured.genes,
        measured.values,
        status=status,
        time_unit=measured.time_unit,
        names=measured.names,
        **_as_fields(measured.design),
    ).with_notes(*measured.notes)


def _transformed(measured: Measurements, transform: str) -> TimeCourse:
    check_choice("transform", transform, TRANSFORMS)
    if not np.isfinite(measured.values).any():
        raise InputError("Every value is missing. Check that the right table was given.")
    design = measured.design
    done = apply_transform(
        measured.values, transform, design.times, design.environments, measured.known_transform
    )
    counted = done.size_factors if done.name == "counts" else None
    status = quality.gene_status(measured.values, counted, transformed=done.values)
    return replace(
        _untransformed(measured.with_notes(*done.notes), status),
        values=done.values,
        transform=done.name,
        offset=done.offset,
        size_factors=done.size_factors,
        counts=measured.values if done.name == "counts" else None,
    )


def _as_fields(design: Design) -> dict[str, Any]:
    return {name: getattr(design, name) for name in _DESIGN_FIELDS}


def _cells(column: Iterable[Any]) -> list[Any]:
    """Return a column's values, with empty text for those that are missing."""
    return ["" if pd.isna(value) is True else value for value in pd.Series(column, dtype=object)]


def _likeness_to_control(name: str) -> int:
    """The number of words in a name that mean a control, and more if that is all that it says."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return sum(word in CONTROL for word in words) + 2 * (name in CONTROL)


def checked_data(data: TimeCourse) -> TimeCourse:
    """Return the data, or say what to give in their place."""
    if not isinstance(data, TimeCourse):
        raise InputError(
            f"The data must be a TimeCourse; got {type(data).__name__}. Use bayescycle.read or "
            "TimeCourse.from_frame."
        )
    return data
