"""The options that say what to read, which every command on data shares."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayescycle.data.options import DECIMALS, JOINS, TRANSFORMS, Options

if TYPE_CHECKING:
    import pandas as pd

    from bayescycle.data.measurements import Measurements
    from bayescycle.data.timecourse import TimeCourse

_LISTS = {
    "times": "the time of each sample column, from left to right",
    "sheets": "the sheets of a workbook to read",
    "environments": "the environment of each file or sheet, or of each sample of one table",
    "environment_columns": "the columns that together make the environment, or 'none'",
    "ignore": "columns, rows or samples to leave out",
    "missing": "further spellings of a missing value",
}
_NAMES = {
    "time_unit": "the unit of times that have none; others are converted to it",
    "gene_column": "the column of identifiers",
    "sample_column": "the column of sample names, in the sheet or a long table",
    "time_column": "the column of times, in the sheet or a long table; or DAYS,HOURS to add two",
    "replicate_column": "the column of replicates, in the sheet or a long table",
    "value_column": "the values, in a long table or in files with several measures",
    "encoding": "the encoding of text files, such as cp1251",
    "layer": "the layer of an .h5ad file, or the number of a plate reader's read",
}


def add_options(parser: ArgumentParser) -> None:
    """Add DATA, --samples, --transform and the options that settle an ambiguous file."""
    parser.add_argument("data", nargs="+", metavar="DATA", help="the expression table, or several")
    parser.add_argument(
        "--samples", metavar="SHEET", help="a table of sample, time, environment, replicate"
    )
    parser.add_argument(
        "--transform",
        choices=TRANSFORMS,
        default="auto",
        help="how to put the values on a log scale (default: judged from the values)",
    )
    parser.add_argument(
        "--adjust",
        nargs="+",
        action="extend",
        metavar="A,B",
        help="columns of the sheet to allow for, or 'none' (default: batches and subjects)",
    )
    parser.add_argument(
        "--names",
        metavar="TABLE",
        help="common names for the identifiers (default: a column of symbols in the data)",
    )
    group = parser.add_argument_group("if a message says that the input is ambiguous")
    for name, text in _LISTS.items():
        group.add_argument(_flag(name), nargs="+", action="extend", metavar="A,B", help=text)
    group.add_argument("--join", choices=JOINS, help="what several files or sheets are")
    for name, text in _NAMES.items():
        group.add_argument(_flag(name), metavar="NAME", help=text)
    group.add_argument("--decimal", choices=DECIMALS, metavar="MARK", help="'.' or ','")
    group.add_argument("--separator", metavar="MARK", help="one character, or 'tab'")


def read_data(options: Namespace, unchanged: "Measurements | None" = None) -> "TimeCourse":
    """Read and transform the data that the options name, unless they were read already."""
    from bayescycle.data.timecourse import prepare

    data = prepare(unchanged or read_unchanged(options), options.transform)
    return data.adjusted_for(options.adjust and _items(options.adjust)).with_names(options.names)


def read_unchanged(options: Namespace) -> "Measurements":
    """Read the data that the options name, before any transform."""
    from bayescycle.data.readers.experiment import read_measurements

    given = {f.name: value for f in fields(Options) if (value := getattr(options, f.name))}
    given |= {name: _items(value) for name, value in given.items() if isinstance(value, list)}
    if given.get("separator") in ("tab", "\\t"):
        given["separator"] = "\t"
    return read_measurements(options.data, options.samples, **given)


def read_markers(given: str, data: "TimeCourse", options: Namespace) -> list[str]:
    """Read A,B,C or a file of names; all of them must be genes of `data`."""
    from bayescycle.data.readers.gene_annotations import read_gene_list

    names = read_gene_list(given, data.gene_index, options.encoding)
    return list(dict.fromkeys(data.select(names).genes))


def read_covariates(path: str, data: "TimeCourse") -> "pd.DataFrame":
    """Read a table of covariates, indexed by gene."""
    from bayescycle.data.readers import gene_annotations

    return gene_annotations.read_covariates(path, data.genes)


def input_hashes(options: Namespace, *others: Any) -> dict[str, str]:
    """The SHA-256 of the data, the sample sheet and any of `others` that is a file."""
    from bayescycle.report.files import file_hash

    names = [str(name) for name in (*options.data, options.samples, options.names, *others) if name]
    # A list of markers can exceed the longest file name, and `is_file` would then raise.
    paths = {name: Path(name).expanduser() for name in names if len(Path(name).name) < 250}
    return {name: file_hash(path) for name, path in paths.items() if path.is_file()}


def _items(words: list[str]) -> list[str]:
    """Split A,B. A name that holds a comma can be given if the list is written with spaces."""
    return [item.strip() for item in words[0].split(",")] if len(words) == 1 else words


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
