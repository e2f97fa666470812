"""Cells as numbers, with a decimal point or a decimal comma."""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescycle.data.options import Options
from bayescycle.data.readers.table import Table, is_missing
from bayescycle.data.vocabulary import MISSING
from bayescycle.data.wording import option

_SPELLING = (
    r"^[-+]?((([1-9]\d{{0,2}}(\{group}\d{{3}})+|\d+)(\{mark}\d*)?|\{mark}\d+)(e[-+]?\d+)?"
    r"|inf|infinity)$"
)
_WITH_POINT = _SPELLING.format(mark=".", group=",")
_WITH_COMMA = _SPELLING.format(mark=",", group=".")


def to_numbers(table: Table, columns: Sequence[int], options: Options) -> np.ndarray:
    """Return the columns as a matrix, with NaN for what is missing."""
    values = np.empty((len(table), len(columns)), order="F")
    spellings = [spell(word) for word in MISSING for spell in (str, str.upper, str.title)]
    missing = pa.array([*spellings, *options.missing])
    text = [j for j in columns if pa.types.is_string(table.columns[j].type)]
    plain = options.decimal != "," and (options.decimal or not _may_group_by_points(table, text))
    try:
        for position, column in enumerate(columns):
            cells = table.columns[column]
            if column in text:
                if not plain:
                    raise pa.ArrowInvalid
                cells = pc.if_else(pc.is_in(cells, missing), None, cells)
            values[:, position] = cells.cast(pa.float64(), safe=False)
    except pa.ArrowInvalid:
        values = _from_any_spelling(table, columns, options, points_may_group=not plain)
    codes = [code for word in options.missing if (code := as_float(word)) is not None]
    if codes:
        values[np.isin(values, codes)] = np.nan
    return values


def as_float(text: str) -> float | None:
    """The finite number that `text` spells plainly, if it does."""
    try:
        number = float(text)
    except ValueError:
        return None
    # Python takes 1_000 for a number.
    return number if np.isfinite(number) and "_" not in text else None


def _may_group_by_points(table: Table, columns: Sequence[int]) -> bool:
    """Whether the first rows look like counts written 12, 345, 1.234."""
    if not columns:
        return False
    cells = pa.concat_arrays([table.columns[column].slice(0, 200) for column in columns])
    dotted, grouped, whole = (
        pc.sum(pc.match_substring_regex(cells, pattern), min_count=0).as_py()
        for pattern in (r"\.", r"^[1-9]\d{0,2}(\.\d{3})+$", r"^[1-9]\d{0,2}$")
    )
    return dotted == grouped >= 5 and whole >= 0.1 * grouped


def _from_any_spelling(
    table: Table, columns: Sequence[int], options: Options, points_may_group: bool
) -> np.ndarray:
    """Read each distinct cell by the only mark that fits it, or else by the table's mark."""
    cells = pa.chunked_array([table.text(column) for column in columns]).combine_chunks()
    encoded = cells.dictionary_encode()
    text, codes = _standardise(encoded.dictionary), np.asarray(encoded.indices)
    typed = np.repeat([table.columns[j].type != pa.string() for j in columns], len(table))

    def first(mask: np.ndarray) -> str:
        position, row = divmod(int(mask.argmax()), len(table))
        return table.cell(row, columns[position])

    missing = np.asarray(is_missing(text, options.missing))
    point, comma, marked = (
        np.asarray(pc.match_substring_regex(text, pattern)) & ~missing
        for pattern in (_WITH_POINT, _WITH_COMMA, "[.,]")
    )
    if (unreadable := ~(missing | point | comma)).any():
        raise table.error(
            f"{first(unreadable[codes])}, which is not a number. Correct it or, if it stands for "
            f"a missing value, give it to {option('missing')}."
        )
    decimal = options.decimal
    says_point, says_comma = (
        ((a & ~b)[codes] & ~typed).any() for a, b in [(point, comma), (comma, point)]
    )
    if decimal is None and says_point != says_comma:
        decimal = "." if says_point else ","
    if decimal is None:
        has_comma = np.asarray(pc.match_substring(text, ","))
        ambiguous = (point & comma & (marked if points_may_group else has_comma))[codes] & ~typed
        if ambiguous.any():
            raise table.error(
                f"{first(ambiguous)}, where the mark could separate decimals or thousands. "
                f"Give the decimal mark, '.' or ',', to {option('decimal')}."
            )
    by_point = pc.replace_substring(text, ",", "")
    by_comma = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")

    def read(with_comma: np.ndarray) -> np.ndarray:
        plain = pc.if_else(missing, None, pc.if_else(with_comma, by_comma, by_point))
        return np.asarray(plain.cast(pa.float64()))

    values = read(comma if decimal == "," else ~point)[codes]
    values[typed] = read(~point)[codes[typed]]
    return values.reshape(len(columns), len(table)).T


def _standardise(text: pa.Array) -> pa.Array:
    """Replace typographic signs and digits, and drop the spaces between thousands."""
    unusual = pc.invert(pc.string_is_ascii(text))
    plain = [
        unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-").replace("∞", "inf")
        for cell in text.filter(unusual).to_pylist()
    ]
    text = pc.utf8_lower(pc.replace_with_mask(text, unusual, pa.array(plain, pa.string())))
    grouped = pc.match_substring_regex(text, r"^[-+]?\d{1,3}([ '’]\d{3})+([.,]\d+)?$")
    return pc.if_else(grouped, pc.replace_substring_regex(text, "[ '’]", ""), text)
