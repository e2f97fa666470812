"""What `cycle` and `cluster` share: options, sampling, and the summary on the terminal."""

import atexit
import gc
import math
import shutil
import sys
import textwrap
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayescycle.cli import inputs
from bayescycle.cli.progress import step
from bayescycle.errors import InputError

if TYPE_CHECKING:
    from bayescycle.data.timecourse import TimeCourse
    from bayescycle.report.common import Run
    from bayescycle.report.page import Page

_SAMPLER = ("draws", "tune", "chains", "target_accept")


def number(kind: type, wanted: str, valid: Callable[[float], bool]) -> Callable[[str], Any]:
    """Return an argparse type for a finite number, which refuses one that is out of range."""

    def read(text: str) -> Any:
        try:
            value = kind(text)
            if math.isfinite(value) and valid(value):
                return value
        except ValueError, OverflowError:
            pass
        raise ArgumentTypeError(f"got {text!r}; give {wanted}")

    return read


SHARE = number(float, "a number between 0 and 1, such as 0.05", lambda x: 0 < x < 1)
POSITIVE = number(float, "a number above 0", lambda x: x > 0)
SIZE = number(float, "a number, 0 or more", lambda x: x >= 0)
COUNT = number(int, "a whole number, 1 or more", lambda x: x >= 1)
_SEED = number(int, "a whole number from 0 to 2147483647", lambda x: 0 <= x < 2**31)


def add_options(parser: ArgumentParser) -> None:
    """Add the options of the input, the output and the kind of inference."""
    inputs.add_options(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument(
        "--reference",
        metavar="ENVIRONMENT",
        help="what the others are set against (default: a control, or else the first by name)",
    )
    parser.add_argument(
        "--gene-sets", metavar="FILE", help="sets to test for enrichment: GMT, or gene and set"
    )
    parser.add_argument("--paper", action="store_true", help="use the method exactly as published")
    parser.add_argument("--bayes", action="store_true", help="sample the posterior too")
    parser.add_argument("--seed", type=_SEED, default=0, metavar="N", help="(default: 0)")


def add_sampler_options(parser: ArgumentParser) -> Any:
    """Add the options that go with --bayes, and return their group."""
    group = parser.add_argument_group("with --bayes")
    group.add_argument("--draws", type=COUNT, metavar="N", help="kept draws in each chain")
    group.add_argument("--tune", type=COUNT, metavar="N", help="tuning steps in each chain")
    group.add_argument("--chains", type=COUNT, metavar="N", help="the number of chains")
    group.add_argument(
        "--target-accept", type=SHARE, metavar="P", help="raise it if transitions diverge"
    )
    return group


@contextmanager
def less_garbage_collection() -> Iterator[None]:
    """Avoid full garbage collections during a command and when the process ends.

    They visit every object of the imported libraries and free little memory, yet take a third of
    a short run.
    """
    usual = gc.get_threshold()
    gc.set_threshold(10_000, 10, 1000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def read_gene_sets(options: Namespace, data: "TimeCourse") -> dict[str, list[str]] | None:
    """Read any gene sets, so that those which do not fit the data fail before the analysis."""
    if options.gene_sets is None:
        return None
    from bayescycle.annotation import gene_sets

    return gene_sets.read_gene_sets(options.gene_sets, data.genes, data.names)


def given(options: Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that the user gave, so that Python's defaults stand."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def check_needs_bayes(options: Namespace, *others: str) -> None:
    """Refuse an option that would silently do nothing, and --bayes where it cannot run."""
    if not options.bayes and (idle := given(options, *_SAMPLER, *others)):
        raise InputError(f"--{next(iter(idle)).replace('_', '-')} needs --bayes. Add that too.")
    if options.bayes:
        from bayescycle.compiling import PYTENSOR_HAS_FOLDER

        if not PYTENSOR_HAS_FOLDER:
            raise InputError(
                "--bayes needs a folder for compiled code, and neither your home nor a temporary "
                "folder can be written. Set TMPDIR to one that can."
            )


def sample(sampler: Callable[..., Any], options: Namespace) -> Any:
    """Call a `sample` method. Its verdict is reported with the findings, not as a warning."""
    from bayescycle.inference.verdict import ConvergenceWarning

    with (
        step("Sampling the posterior (the first run compiles the model)", own_display=True),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)
        return sampler(seed=options.seed, **given(options, *_SAMPLER))


def publish(options: Namespace, analyse: Callable[..., "Page"], tables: Iterable[str]) -> None:
    """Analyse the data, publish the files together, and print the findings."""
    from bayescycle.report.files import output_folder

    # If a user's file has one of these names, the run is refused before the analysis starts.
    expected = [*(f"{name}.csv" for name in tables), "report.html", "fit.nc", "run.json"]
    expected += ["enrichment.csv"] * (options.gene_sets is not None)
    with output_folder(options.out, expected) as draft:
        page = analyse(options, draft)
    show(page, options.out)


def record(options: Namespace, banner: str, *other_inputs: str | None) -> "Run":
    """Return the record of a run."""
    from bayescycle.report.common import Run

    chosen = {name: value for name, value in vars(options).items() if name != "command"}
    hashes = inputs.input_hashes(options, options.gene_sets, *other_inputs)
    return Run(options.command, chosen, hashes, banner)


def show(page: "Page", folder: str | Path) -> None:
    """Print what was done to the input, the findings, the warnings and where the report is."""
    # A log keeps each sentence on one line, where it can be searched for.
    width = shutil.get_terminal_size().columns - 1 if sys.stdout.isatty() else sys.maxsize
    lines = [page.preamble, *page.findings, *(f"Warning: {text}" for text in page.warnings)]
    for line in lines:
        shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
        print(textwrap.fill(shown, max(width, 40), subsequent_indent="  ", break_on_hyphens=False))
    print(f"Report: {Path(folder) / 'report.html'}")
