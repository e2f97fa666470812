"""Print the design of the data as it was understood."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from bayescycle.cli import inputs
from bayescycle.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from bayescycle.data.measurements import Measurements

_HEADER = b"gene,environment,time,replicate,value\n"
_VALUES_AT_ONCE = 1_000_000


def add_options(parser: ArgumentParser) -> None:
    """Add the options of `check`."""
    inputs.add_options(parser)
    parser.add_argument(
        "--out", metavar="TIDY.csv", help="write every value, as read, on a row of its own"
    )


def run(options: Namespace) -> None:
    """Read the data, print its design, and write it as a long table if asked."""
    from bayescycle.linear.regression import indicators
    from bayescycle.linear.terms import Adjustment
    from bayescycle.report.files import write_csv
    from bayescycle.storage.atomic import atomic_file

    if options.out:
        _check_replaceable(Path(options.out), [*options.data, options.samples, options.names])
    unchanged = inputs.read_unchanged(options)
    data = inputs.read_data(options, unchanged)
    table = data.sample_table
    environments = indicators(table.environment)
    data = data.with_notes(*Adjustment.of(table).notes(environments, "the environment"))
    if options.out:
        with atomic_file(options.out) as draft:
            write_csv(_tidy(unchanged), draft)
    design = data.design[["sample", "time", "environment", "replicate"]]
    design = design.map(lambda cell: f"{cell:g}" if isinstance(cell, float) else _printable(cell))
    print(design.to_string(index=False), data, sep="\n\n")


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _check_replaceable(path: Path, sources: list[str | None]) -> None:
    """Allow only an earlier table of this command's to be replaced, and never an input."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        is_ours = file.readline(len(_HEADER)) in (_HEADER, b"")
    if not is_ours or any(path.samefile(source) for source in filter(None, sources)):
        raise InputError(
            f"{path} is an input, or a file that this command did not write. "
            "Give --out another name."
        )


def _tidy(data: "Measurements") -> Iterator["pd.DataFrame"]:
    import numpy as np
    import pandas as pd

    samples = len(data.samples)
    step = _VALUES_AT_ONCE // samples
    for start in range(0, len(data.genes), step):
        genes, values = data.genes[start : start + step], data.values[start : start + step]
        gene, sample = np.divmod(np.arange(values.size), samples)
        yield pd.DataFrame(
            {
                "gene": pd.Categorical(genes)[gene],
                "environment": pd.Categorical(data.design.environments)[sample],
                "time": data.design.times[sample],
                "replicate": pd.Categorical(data.design.replicates)[sample],
                "value": values.ravel(),
            }
        )
