"""Test which genes respond and differ between environments, and cluster their responses."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from bayescycle.cli import inputs, running
from bayescycle.cli.progress import step
from bayescycle.cli.running import COUNT, POSITIVE, SHARE, given

if TYPE_CHECKING:
    from bayescycle.report.page import Page

_TEST_METHODS = ("samples", "likelihood-ratio", "wald", "bootstrap")
# On a log2 scale, this is a change of about a fifth.
_DIFFERENCE = 0.25
_MODEL = ("clusters", "mean", "covariance", "noise", "scale", "level", "criterion", "starts")


def add_options(parser: ArgumentParser) -> None:
    """Add the options of `cluster`."""
    group = parser.add_argument_group(
        "the model",
        "What is not given is chosen from the data. Repeat a family's option to choose among "
        "several; an unknown name lists the families.",
    )
    add = group.add_argument
    add("--clusters", type=_counts, metavar="N", help="a number, or choices like 2-12 or 4,8,16")
    add("--scale", choices=("none", "shape"), default="none", help="shape: ignore response size")
    add(
        "--relative-to",
        choices=("mean", "start", "reference"),
        help="cluster each gene's change from this (default: mean)",
    )
    add("--mean", action="append", metavar="FAMILY", help="such as legendre:3,log or per-time")
    add("--covariance", action="append", metavar="FAMILY", help="such as ar1 or arma:1,1")
    add("--noise", action="append", metavar="FAMILY", help="gaussian, or such as student-t:4")
    add("--covariates", metavar="TABLE", help="a row for each gene: numbers or categories")
    add("--level", choices=("remove", "keep"), help="each gene's baseline (default: remove)")
    add("--criterion", choices=("bic", "aic", "icl"), help="ranks the models (default: bic)")
    add("--starts", type=COUNT, metavar="N", help="independent starts (default: 10)")
    add = parser.add_argument_group("the tests").add_argument
    add("--fdr", type=SHARE, default=0.05, metavar="RATE", help="of the findings (default: 0.05)")
    add("--test-method", choices=_TEST_METHODS, help="(default: samples)")
    add("--resamples", type=COUNT, default=199, metavar="N", help="of a bootstrap (default: 199)")
    add("--relation", choices=("linear", "shift", "multiple"), help="that related_curve tests")
    running.add_sampler_options(parser).add_argument(
        "--smallest-difference",
        type=POSITIVE,
        metavar="SIZE",
        help="that the posterior tests ask about (default: 0.25)",
    )
    # Last, so that the help ends with the options that few inputs need.
    running.add_options(parser)


def _counts(text: str) -> int | list[int]:
    parts = [
        re.fullmatch(r"\s*(\d{1,4})\s*(?:-\s*(\d{1,4})\s*)?", part) for part in text.split(",")
    ]
    ranges = [range(int(part[1]), int(part[2] or part[1]) + 1) if part else () for part in parts]
    if not all(ranges):
        raise ArgumentTypeError(f"got {text!r}; give a number, or choices like 2-12 or 4,8,16")
    counts = sorted({count for counts in ranges for count in counts})
    return counts[0] if len(counts) == 1 else counts


@running.less_garbage_collection()
def run(options: Namespace) -> None:
    """Run `cluster`."""
    from bayescycle.report import cluster, cluster_gene_tests

    tables = cluster.TABLES + cluster_gene_tests.TABLES * (not options.paper)
    running.publish(options, analyse, tables)


def analyse(options: Namespace, folder: Path, banner: str = "") -> "Page":
    """Write the results for these options into an empty folder."""
    from bayescycle.mixture.genes.analysis import find_differences
    from bayescycle.mixture.model import EnvironmentMixture
    from bayescycle.report.cluster import write_cluster

    running.check_needs_bayes(options, "smallest_difference")
    kind = EnvironmentMixture.paper if options.paper else EnvironmentMixture
    model = kind(**given(options, *_MODEL, "relative_to"))
    with step("Reading"):
        data = inputs.read_data(options)
        named = options.covariates is not None
        covariates = inputs.read_covariates(options.covariates, data) if named else None
        sets = running.read_gene_sets(options, data)
    genes = None
    if not options.paper:
        with step("Testing each gene"):
            genes = find_differences(data, reference=options.reference, fdr=options.fdr)
        data = genes.data
    elif options.reference is not None:
        data = data.with_reference(options.reference)
    with step("Fitting and choosing the model"):
        fit = model.fit(data, covariates, seed=options.seed)
    with step("Testing the clusters"):
        tests = fit.all_tests(options.test_method, **given(options, "resamples", "relation"))
    sampled = None
    if options.bayes:
        posterior = running.sample(fit.sample, options)
        with step("Testing on the posterior"):
            size = options.smallest_difference = options.smallest_difference or _DIFFERENCE
            sampled = posterior, posterior.all_tests(size, **given(options, "relation"))
    with step("Writing the report"):
        record = running.record(options, banner, options.covariates)
        return write_cluster(folder, fit, tests, genes, sampled, record, sets)
