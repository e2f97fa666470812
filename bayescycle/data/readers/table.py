"""A header and its columns of cells, as every kind of source is first read."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescycle.data import vocabulary as words
from bayescycle.data.wording import listing, option, quote, suggest
from bayescycle.errors import InputError

COMMENT_MARKS = ("#", "!", "```")
_LIKE_A_NUMBER = r"^[-+−–(]?[.,]?\pN[\pN\pZ.,'’]*([eE][-+−]?\d+)?[-)%]?$|^[-+]?(?i:inf|infinity)$"


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of text, or of numbers where the source has types.

    `rows` numbers the rows as the user's editor does, and `above` holds the rows over the header.
    `notes` collects what the readers did, and is shared with the tables made from this one.
    """

    source: str
    header: Sequence[str]
    columns: Sequence[pa.Array]
    rows: np.ndarray
    above: Sequence[Sequence[str]] = ()
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_columns(
        cls, source: str, columns: Mapping[str, Sequence[str]], notes: list[str] | None = None
    ) -> Self:
        """Make a table of columns of text."""
        cells = [_set(column) for column in columns.values()]
        rows = np.arange(len(cells[0])) + 1
        return cls(source, list(columns), cells, rows, notes=[] if notes is None else notes)

    def __len__(self) -> int:
        return len(self.rows)

    def text(self, column: int) -> pa.Array:
        """A column as text, without the spaces around each cell."""
        return _as_text(self.columns[column])

    def strings(self, column: int) -> np.ndarray:
        """A column as an array of Python strings."""
        return self.text(column).to_numpy(zero_copy_only=False)

    def row(self, row: int) -> list[str]:
        """The text of one row."""
        return [_as_text(column.slice(row, 1))[0].as_py() for column in self.columns]

    def cells(self) -> set[str]:
        """All the distinct text below the header."""
        return {cell for column in range(len(self.header)) for cell in self.strings(column)}

    def keep(self, mask: np.ndarray) -> Self:
        """Keep the rows of a boolean mask."""
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def take(self, rows: np.ndarray) -> Self:
        """Keep rows by position."""
        return replace(self, columns=[c.take(rows) for c in self.columns], rows=self.rows[rows])

    def select(self, columns: Sequence[int]) -> Self:
        """Keep columns by position."""
        header = [self.header[j] for j in columns]
        return replace(self, header=header, columns=[self.columns[j] for j in columns])

    def with_column(self, name: str, cells: Iterable[str]) -> Self:
        """Add a column of text at the right."""
        return replace(self, header=[*self.header, name], columns=[*self.columns, _set(cells)])

    def with_header_as_row(self) -> Self:
        """Take the header for the first row, in a file that has none."""
        columns = [pa.concat_arrays([_set([n]), self.text(j)]) for j, n in enumerate(self.header)]
        rows = np.r_[len(self.above) + 1, self.rows]
        return replace(self, header=[""] * len(columns), columns=columns, rows=rows)

    def blank(self, names: Collection[str]) -> Self:
        """Empty the named columns. They stay in place, so that the others keep their numbers."""
        empty = pa.nulls(len(self), pa.string())
        pairs = zip(self.header, self.columns, strict=True)
        header, columns = zip(
            *(("", empty) if n in names else (n, c) for n, c in pairs), strict=True
        )
        return replace(self, header=header, columns=columns)

    def without(self, names: Collection[str]) -> Self:
        """Empty the named columns, and drop the rows that begin with one of the other names."""
        others = _set(set(names) - set(self.header))
        rows = np.asarray(pc.is_in(self.text(0), others)) if len(others) else np.zeros(1, bool)
        return self.keep(~rows).blank(names)

    def numeric_share(self, column: int) -> float:
        """The share of numbers among a column's first values; NaN if it has no values."""
        cells = self.columns[column]
        # Most columns are plainly numbers, and a cast is far quicker than the pattern.
        with suppress(pa.ArrowInvalid):
            if pc.any(pc.is_finite(cells.slice(0, 200).cast(pa.float64()))).as_py():
                return 1.0
        for part in (cells.slice(0, 200), cells):
            text = _as_text(part)
            present = text.filter(pc.invert(is_missing(text)))
            if len(present):
                return pc.mean(looks_numeric(present)).as_py()
        return np.nan

    def named(self, names: words.Names) -> list[int]:
        """The columns whose names belong to a family, the best match first."""
        ranks = [(names.rank(name), column) for column, name in enumerate(self.header)]
        return [column for _, column in sorted(r for r in ranks if r[0] is not None)]

    def find(self, name: str, given_by: str) -> int:
        """The column that an option names."""
        for key in (str, words.squeeze):
            if key(name) in (keys := [key(text) for text in self.header]):
                return keys.index(key(name))
        raise self.error(
            f"{option(given_by)} names {suggest(name, self.header)}, which is not a column. "
            f"The columns are {listing(self.header, 12)}."
        )

    def cell(self, row: int, column: int) -> str:
        """Say where a cell is and what it holds."""
        place = f"row {self.rows[row]}, column {quote(self.header[column] or column + 1)}"
        return f"{place} holds {quote(self.row(row)[column])}"

    def error(self, message: str) -> InputError:
        """An error about this table."""
        return InputError(f"{self.source}: {message}")

    def without_non_data_rows(self) -> Self:
        """Drop empty rows, comments and repeats of the header."""
        first = self.text(0)
        marked = pc.match_substring_regex(first, f"^({'|'.join(COMMENT_MARKS)})")
        comment = np.asarray(pc.and_not(marked, is_missing(first)))
        candidates = np.flatnonzero(
            comment | np.asarray(pc.is_in(first, _set(["", self.header[0]])))
        )
        keep = np.ones(len(self), bool)
        if len(candidates):
            comment, empty, repeat = comment[candidates], *np.ones((2, len(candidates)), bool)
            for name, column in zip(self.header, self.columns, strict=True):
                text = _as_text(column.take(candidates))
                comment &= ~np.asarray(looks_numeric(text))
                empty &= np.asarray(pc.equal(text, ""))
                repeat &= np.asarray(pc.equal(text, name))
            keep[candidates] = ~(comment | empty | repeat)
        return self.keep(keep)


@dataclass(frozen=True, eq=False)
class Source:
    """A table and a short name for it, with what its format says about it.

    Attributes
    ----------
    sheet : Table, optional
        The sample sheet that came inside it. Its first column has the table's names.
    aliases : sequence of str, optional
        Another header, by which the user's sample sheet may know the samples.
    transform : str, optional
        The transform that its values need.
    undetected : str, optional
        What it writes where nothing was measured.
    """

    name: str
    table: Table
    sheet: Table | None = None
    aliases: Sequence[str] | None = None
    transform: str | None = None
    undetected: str | None = None

    def by_aliases(self) -> Self:
        """Exchange the header and the aliases, also in the first column of the sheet."""
        header, aliases, sheet = self.table.header, self.aliases or self.table.header, self.sheet
        if sheet is not None:
            alias_of = dict(zip(header, aliases, strict=True))
            names = _set(alias_of.get(name, str(name)) for name in sheet.strings(0))
            sheet = replace(sheet, columns=[names, *sheet.columns[1:]])
        return replace(self, table=replace(self.table, header=aliases), aliases=header, sheet=sheet)


def is_missing(text: pa.Array, also: Iterable[str] = ()) -> pa.Array:
    """Which cells spell a missing value."""
    return pc.is_in(pc.utf8_lower(text), _set(word.lower() for word in (*words.MISSING, *also)))


def looks_numeric(text: pa.Array) -> pa.Array:
    """Which cells are meant as numbers, in any country's spelling."""
    return pc.match_substring_regex(text, _LIKE_A_NUMBER)


def is_comment(row: Sequence[str]) -> bool:
    """Whether a row begins with a comment mark."""
    return bool(row) and row[0].startswith(COMMENT_MARKS)


def find_header(source: str, rows: Sequence[Sequence[str]]) -> tuple[int, list[str]]:
    """Find the header among the first rows of a file; return its position and its names."""
    filled = [[cell for cell in row if cell] for row in rows]
    body = [i for i, row in enumerate(rows) if filled[i] and not is_comment(row)]
    if not body:
        raise InputError(f"{source} holds no table. Check that it was saved or exported whole.")
    for i in body:
        # A plate reader's settings may be as wide as its table.
        if any(cell in words.TIME for cell in filled[i][:2]) and words.are_wells(filled[i][-3:]):
            return i, list(rows[i])
    width = max(len(filled[i]) for i in body)
    # Titles and export details are narrower than the table.
    wide = [i for i in body if len(filled[i]) + (not rows[i][0]) > width / 2][:8]
    first = wide[0]
    labelled = [
        i
        for i in wide
        if _is_label(filled[i][0])
        or (len(filled[i]) > len(filled[first]) + 1 and any(map(_is_label, filled[i])))
    ]
    best = max(labelled, key=lambda i: len(filled[i]), default=first)
    if len(filled[best]) < len(filled[first]):
        best = first
    is_data = rows[best][0] and not any(map(_is_label, filled[best]))
    if is_data and best and is_comment(rows[best - 1]) and len(filled[best - 1]) >= width:
        return best - 1, [rows[best - 1][0].lstrip("# "), *rows[best - 1][1:]]
    return best, list(rows[best])


def may_be_long(header: Sequence[str]) -> bool:
    """Whether a header could be that of a table with one row for each value."""
    families = (words.VALUE, words.TIME, words.SAMPLE)
    return len(header) <= 30 and any(name in names for name in header for names in families)


def _is_label(name: str) -> bool:
    return name in words.GENE or name in words.SAMPLE or words.TIME.rank(name) == 0


def _as_text(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))


def _set(texts: Iterable[str]) -> pa.Array:
    return pa.array(list(texts), pa.string())
