"""What the methods paragraphs of both reports share. Each is written to go into a paper."""

import re
from collections.abc import Mapping
from typing import Any

from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count
from bayescycle.linear.terms import Adjustment
from bayescycle.report.common import Run

SMYTH = (
    "Smyth (2004). Linear models and empirical Bayes methods for assessing differential expression "
    "in microarray experiments. Statistical Applications in Genetics and Molecular Biology 3:3."
)


def opening(data: TimeCourse) -> str:
    """Say what was analysed, and on which scale."""
    offset = f" + {data.offset:.3g}" if data.offset else ""
    scaled = data.size_factors is not None and (data.size_factors != 1).any()
    scale = {
        "none": "as given" + ", after division by size factors" * bool(scaled),
        "ct": "as −Ct",
        "log2": f"as log2(value{' / size factor' * bool(scaled)}{offset})",
        "counts": f"as log2(count{' / size factor' * bool(scaled)}{offset})",
    }[data.transform]
    return (
        f"Expression of {count(len(data.genes), 'gene')} in {count(len(data.samples), 'sample')} "
        f"of {count(len(data.environment_names), 'environment')} was analysed {scale}; missing "
        "values were not imputed."
    )


def adjusted_for(data: TimeCourse) -> list[str]:
    """Return the columns of the sample sheet that the models allow for."""
    return Adjustment.of(data.sample_table).headers


def distribution(prior: object) -> str:
    """Write a prior as papers do, with a location and a standard deviation: Normal(0, 1.5)."""
    return re.sub(r"\w+=", "", str(prior))


def closing(posterior: Any, run: Run) -> list[str]:
    """Say how any posterior was sampled, and with which software and seed."""
    sentences = []
    if posterior is not None:
        sizes: Mapping[str, int] = posterior.idata.posterior.sizes
        # The findings name the variables at fault, which mean nothing in a paper.
        verdict = posterior.verdict if posterior.verdict.converged else "It did not converge."
        sentences.append(
            f"The posterior was sampled by NUTS, in {count(sizes['chain'], 'chain')} of "
            f"{sizes['draw']:,} draws. {verdict}"
        )
    own, *others = (f"{name} {number}" for name, number in run.versions.items())
    return [
        *sentences,
        f"The analysis used {own} ({', '.join(others)}), with seed {run.options['seed']}.",
    ]


def series(items: list[str]) -> str:
    """Join items as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
