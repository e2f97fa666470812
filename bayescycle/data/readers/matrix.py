"""Values and the design of their samples, as one table gives them, and the joining of several."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bayescycle.data import limits
from bayescycle.data.vocabulary import SECONDS, UNITS
from bayescycle.data.wording import Caution, count, listing, option, quote
from bayescycle.errors import InputError


@dataclass(frozen=True)
class Sample:
    """One sample. Its environment and replicate are empty where the input does not name them.

    `sheet` is its row of the sample sheet, by header, and `sheet_roles` is as in `TimeCourse`.
    """

    name: str
    time: float
    unit: str | None = None
    environment: str = ""
    replicate: str = ""
    sheet: Mapping[str, str] = field(default_factory=dict, compare=False)
    sheet_roles: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Genes by samples, in the order of the input, with any names of genes and known transform."""

    genes: np.ndarray
    values: np.ndarray
    samples: Sequence[Sample]
    names: np.ndarray | None = None
    transform: str | None = None

    @classmethod
    def of_described(
        cls, genes: np.ndarray, values: np.ndarray, samples: Sequence[Sample | None]
    ) -> "Matrix":
        """Keep the columns that have a sample."""
        kept = [sample is not None for sample in samples]
        return cls(genes, values if all(kept) else values[:, kept], list(filter(None, samples)))

    def labelled(self, environment: str = "", replicate: str = "") -> "Matrix":
        """Put an environment or a replicate in front of each sample's own."""

        def both(*labels: str) -> str:
            return "_".join(filter(None, labels))

        samples = [
            replace(
                sample,
                name=both(environment, replicate, sample.name),
                environment=both(environment, sample.environment),
                replicate=both(replicate, sample.replicate),
            )
            for sample in self.samples
        ]
        return replace(self, samples=samples)


def join(source: str, parts: Sequence[Matrix], notes: list[str]) -> Matrix:
    """Put the samples of several matrices side by side, matching genes by name."""
    samples = [sample for part in parts for sample in part.samples]
    genes = parts[0].genes
    if len(parts) == 1:
        return parts[0]
    if all(np.array_equal(part.genes, genes) for part in parts):
        limits.check_shape(source, len(genes), len(samples))
        names = next((part.names for part in parts if part.names is not None), None)
        return Matrix(genes, np.hstack([part.values for part in parts]), samples, names)
    keys = [pd.MultiIndex.from_arrays([part.genes, occurrences(part.genes)]) for part in parts]
    union = keys[0].append(keys[1:]).unique()
    genes = union.get_level_values(0).to_numpy(object)
    limits.check_shape(source, len(genes), len(samples))
    values, start = np.full((len(genes), len(samples)), np.nan), 0
    names, tables = np.full(len(genes), "", object), np.zeros(len(genes), int)
    for part, key in zip(parts, keys, strict=True):
        rows = union.get_indexer(key)
        values[rows, start : start + len(part.samples)] = part.values
        start += len(part.samples)
        tables[rows] += 1
        if part.names is not None:
            names[rows] = np.where(names[rows] == "", part.names, names[rows])
    shared = int((tables == len(parts)).sum())
    if not shared:
        raise InputError(
            f"{source} have no gene in common: one has {listing(parts[0].genes, 3)}, and another "
            f"has {listing(parts[-1].genes, 3)}. Name their column with {option('gene_column')}."
        )
    if shared < len(genes):
        notes.append(
            Caution(f"Not every table has every gene: {len(genes) - shared:,} have gaps for that.")
        )
    if repeated := [name for name, times in Counter(genes).items() if times > 1]:
        notes.append(
            Caution(f"Rows that share a name ({listing(repeated)}) were matched in their order.")
        )
    return Matrix(genes, values, samples, names if any(names) else None)


def merge_roles(roles: Iterable[Mapping[str, tuple[str, ...]]]) -> dict[str, tuple[str, ...]]:
    """Return, for each role, the headers that have it in any of several sheets."""
    merged: dict[str, tuple[str, ...]] = {}
    for sheet_roles in roles:
        for role, headers in sheet_roles.items():
            merged[role] = tuple(dict.fromkeys((*merged.get(role, ()), *headers)))
    return merged


def occurrences(keys: np.ndarray) -> np.ndarray:
    """How many times each key has come before."""
    codes = pd.factorize(keys)[0]
    return pd.Series(codes).groupby(codes, sort=False).cumcount().to_numpy()


def in_one_unit(
    source: str, samples: Sequence[Sample], wanted: str | None, notes: list[str]
) -> tuple[list[float], str | None]:
    """Express all times in the unit asked for, or else in the smallest that the samples use."""
    units = sorted({sample.unit for sample in samples if sample.unit}, key=SECONDS.__getitem__)
    unit = UNITS.get(wanted.casefold(), wanted) if wanted else next(iter(units), None)
    if not units:
        return [sample.time for sample in samples], unit
    if unit not in SECONDS:
        raise InputError(
            f"{source}: times in {units[0]} cannot be converted to {quote(wanted)}. "
            f"Give {option('time_unit')} one of {listing(SECONDS, 6)}."
        )
    bare = [sample.name for sample in samples if sample.time and not sample.unit]
    if bare and not wanted:
        raise InputError(
            f"{source}: no unit is given for the time of {listing(bare)}, while other times are "
            f"in {' and '.join(units)}. Give that unit to {option('time_unit')}."
        )
    if converted := sum(sample.unit not in (None, unit) for sample in samples):
        notes.append(f"The times of {count(converted, 'sample')} were converted to {unit}.")
    # Rounding makes 0.1 h and 6 min the same time.
    times = [s.time * SECONDS[s.unit or unit] / SECONDS[unit] for s in samples]
    return [float(f"{time:.14g}") for time in times], unit


def with_one_spelling(samples: Sequence[Sample], notes: list[str]) -> list[Sample]:
    """Correct an environment that a few samples spell with another case, spacing or full stop."""
    times = defaultdict(list)
    for sample in samples:
        times[sample.environment].append(sample.time)
    usual: dict[str, str] = {}
    correct = {}
    for name in sorted(times, key=lambda name: (-len(times[name]), name)):
        key = "".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
        meant = usual.setdefault(key, name)
        # Genotypes such as Aa and aa each have a series of their own.
        if len({*times[name]} & {*times[meant]}) <= len({*times[meant]}) / 2:
            correct[name] = meant
            notes.append(Caution(f"The environment {quote(name)} was taken to be {quote(meant)}."))
    example = {sample.environment: sample for sample in samples}
    return [
        _in_environment_of(example[correct[s.environment]], s) if s.environment in correct else s
        for s in samples
    ]


def _in_environment_of(example: Sample, sample: Sample) -> Sample:
    """Give `sample` the environment of `example`, also in the sheet's columns that spell it."""
    spelling = {key: example.sheet[key] for key in example.sheet_roles.get("environment", ())}
    return replace(sample, environment=example.environment, sheet={**sample.sheet, **spelling})
