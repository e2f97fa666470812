"""Find the genes that cycle, daily or in a synchronised culture, and compare environments."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayescycle.cli import inputs, running
from bayescycle.cli.progress import step
from bayescycle.cli.running import COUNT, POSITIVE, SHARE, SIZE, given
from bayescycle.errors import InputError

if TYPE_CHECKING:
    from bayescycle.periods.model import RandomPeriods
    from bayescycle.report.page import Page


def add_options(parser: ArgumentParser) -> None:
    """Add the options of `cycle`."""
    add = parser.add_argument_group("the cycle and the calls").add_argument
    add("--markers", metavar="A,B,C|FILE", help="genes known to cycle (default: search all genes)")
    add(
        "--period",
        nargs="+",
        type=POSITIVE,
        metavar="T",
        help="a known period, or LOW HIGH to search between (default: search, or one day)",
    )
    add(
        "--rhythm",
        choices=("auto", "released", "steady"),
        default="auto",
        help="a culture released from arrest, or a steady rhythm such as a daily one",
    )
    add("--fdr", type=SHARE, metavar="RATE", help="of the calls (default: 0.05; templates: 0.01)")
    add("--smallest-amplitude", type=SIZE, metavar="SIZE", help="what a cycle must exceed")
    add("--noise", choices=("gaussian", "student-t"), help="of the markers (default: gaussian)")
    add("--no-attenuation", action="store_true", help="fix sigma at 0: cycles do not fade")
    add("--test-method", choices=("one-step", "whitened", "blocks"), help="for tests.csv")
    add("--resamples", type=COUNT, metavar="N", help="for each test (default: 2000)")
    add = parser.add_argument_group("to screen by templates, as --paper does").add_argument
    add("--template-periods", nargs="+", type=POSITIVE, metavar="T", help="more periods to try")
    add("--template-sigmas", nargs="+", type=SIZE, metavar="S", help="more sigmas to try")
    add("--template-phases", type=COUNT, metavar="N", help="(default: 24)")
    add("--template-cutoff", type=SIZE, metavar="R", help="call at this correlation, not by --fdr")
    running.add_sampler_options(parser)
    # Last, so that the help ends with the options that few inputs need.
    running.add_options(parser)


@running.less_garbage_collection()
def run(options: Namespace) -> None:
    """Run `cycle`."""
    from bayescycle.report.cycle import TABLES

    running.publish(options, analyse, TABLES)


def analyse(options: Namespace, folder: Path, banner: str = "") -> "Page":
    """Write the results for these options into an empty folder."""
    import numpy as np

    from bayescycle.periods.analysis import find_cycling
    from bayescycle.report.cycle import TABLES, write_cycle

    running.check_needs_bayes(options)
    model, settings = _model(options), _settings(options)
    with step("Reading"):
        data = inputs.read_data(options)
        named = options.markers is not None
        markers = inputs.read_markers(options.markers, data, options) if named else None
        sets = running.read_gene_sets(options, data)
    with step("Estimating the cycle"):
        analysis = find_cycling(data, markers, model=model, **settings)
    for table in TABLES:
        with step(f"Computing {table}.csv"):
            getattr(analysis, table)
    posterior, fitted = None, analysis.fit.data
    cycling = np.array([analysis.cycles[name] for name in fitted.environments])
    if options.bayes and cycling.any():
        posterior = running.sample(
            partial(analysis.fit.model.sample, fitted.take_samples(cycling)), options
        )
    with step("Writing the report"):
        record = running.record(options, banner, options.markers)
        return write_cycle(folder, analysis, posterior, record, sets)


def _model(options: Namespace) -> "RandomPeriods":
    from bayescycle.periods.model import RandomPeriods

    if len(ends := options.period or []) > 2:
        raise InputError(f"--period takes one period, or two to search between; got {len(ends)}.")
    periods = (ends[0], ends[-1]) if ends else None
    shared: dict[str, Any] = {"period_range": periods, "attenuation": not options.no_attenuation}
    if not options.paper:
        return RandomPeriods(**shared, **given(options, "noise", "rhythm"))
    if options.rhythm == "steady":
        raise InputError(
            "The published method is for a released culture. Drop --paper or --rhythm."
        )
    if options.noise == "student-t":
        raise InputError("The published method has Gaussian noise. Drop --paper or --noise.")
    return RandomPeriods.paper(**shared)


def _settings(options: Namespace) -> dict[str, Any]:
    from bayescycle.periods.screening.templates import Templates

    settings = given(options, "fdr", "smallest_amplitude", "test_method", "resamples")
    settings |= given(options, "reference", "seed")
    names = (name for name in vars(options) if name.startswith("template_"))
    if chosen := given(options, *names):
        fields = {name.removeprefix("template_"): value for name, value in chosen.items()}
        settings["templates"] = Templates(**fields)
    return settings
