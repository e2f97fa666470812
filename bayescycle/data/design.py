"""The sample table: each sample's time, environment and replicate, and the rest of its sheet."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bayescycle.data.vocabulary import MISSING
from bayescycle.data.wording import listing, option, quote
from bayescycle.errors import InputError


@dataclass(frozen=True, eq=False)
class Design:
    """The time and environment of each sample. Samples that share both are replicates of a cell.

    Attributes
    ----------
    times, environments : arrays, shape (samples,)
    replicates : array, shape (samples,), optional
        The labels of the replicates, which follow one culture or batch through time.
    samples : array, shape (samples,), optional
        The names of the samples. A grid on which curves are evaluated has none.
    sheet, sheet_roles : dict
        The columns of the sample sheet and what they were used for, as in `TimeCourse`.
    """

    times: np.ndarray
    environments: np.ndarray
    replicates: np.ndarray | None = None
    samples: np.ndarray | None = None
    sheet: dict[str, np.ndarray] = field(default_factory=dict)
    sheet_roles: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def take(self, positions: np.ndarray) -> Self:
        """Keep samples by position or by a boolean mask."""
        times = self.times[positions]
        if not len(times):
            raise InputError("No sample is selected. Keep at least one.")
        return replace(
            self,
            times=times,
            environments=self.environments[positions],
            replicates=None if self.replicates is None else self.replicates[positions],
            samples=None if self.samples is None else self.samples[positions],
            sheet={header: texts[positions] for header, texts in self.sheet.items()},
        )

    def to_frame(self) -> pd.DataFrame:
        """Return sample, time, environment and replicate, and then the sheet's other columns."""
        standard = {
            "sample": self.samples,
            "time": self.times,
            "environment": self.environments,
            "replicate": self.replicates,
        }
        role_of = {header: role for role, headers in self.sheet_roles.items() for header in headers}
        others = {}
        for header, texts in self.sheet.items():
            role = role_of.get(header)
            # The times are now in one unit, so the sheet's own units would mislabel them.
            if role in (header.casefold(), "time_unit"):
                continue
            name = f"{header} (sheet)" if header.casefold() in standard else header
            others[name] = texts if role == "sample" else _numbers_or_text(texts)
        return pd.DataFrame(standard | others)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The environments, in the order of their first samples."""
        return tuple(dict.fromkeys(self.environments))

    @cached_property
    def environment(self) -> np.ndarray:
        """Each sample's position in `names`."""
        return np.array([self.names.index(name) for name in self.environments])

    @cached_property
    def all_times(self) -> np.ndarray:
        """The distinct times of all environments together, in order."""
        return np.unique(self.times)

    @cached_property
    def time(self) -> np.ndarray:
        """Each sample's position in `all_times`."""
        return np.searchsorted(self.all_times, self.times)

    def observed(self, environment: int) -> np.ndarray:
        """Return the distinct times of one environment, in order."""
        return self.cells.times[self.cells.environment == environment]

    @cached_property
    def cell(self) -> np.ndarray:
        """Each sample's position in `cells`."""
        return np.unique(self.environment * len(self) + self.time, return_inverse=True)[1]

    @cached_property
    def cells(self) -> "Design":
        """One sample for each pair of environment and time, ordered by environment, then time."""
        first = np.unique(self.cell, return_index=True)[1]
        return Design(self.times[first], self.environments[first])

    @cached_property
    def membership(self) -> np.ndarray:
        """The (samples, cells) matrix of 0 and 1 that says which cell each sample is in."""
        return np.eye(len(self.cells))[self.cell]

    @cached_property
    def replicate(self) -> np.ndarray:
        """The number, within its environment, of the series that each sample belongs to.

        Labels decide, so that a lost sample renumbers no others. Where no label recurs, they name
        samples and not series, and the position in the cell stands in.
        """
        number = (self.membership.cumsum(axis=0) * self.membership).sum(axis=1).astype(int) - 1
        if self.replicates is not None:
            for here in self.environment == np.arange(len(self.names))[:, None]:
                labels, rank = np.unique(self.replicates[here], return_inverse=True)
                if len(labels) < len(rank):
                    number[here] = rank
        return number

    @cached_property
    def replicated(self) -> bool:
        """Whether any cell has more than one sample."""
        return len(self.cells) < len(self)


def complete_design(
    times: Sequence[float],
    environments: Sequence[str],
    replicates: Sequence[str],
    names: Sequence[str],
) -> tuple[Design, np.ndarray]:
    """Fill in the environments, replicates and names that are empty.

    Return the design, and the positions that sort its samples by environment, time and replicate.
    """
    if not np.isfinite(times).all():
        raise InputError(
            f"The times include {listing(t for t in times if not np.isfinite(t))}. Give numbers."
        )
    cells = [(label or "all", time + 0.0) for label, time in zip(environments, times, strict=True)]
    members = defaultdict(list)
    # By name, so that replicates are numbered alike in any order of the columns.
    for column in sorted(range(len(cells)), key=lambda column: _natural_key(names[column])):
        members[cells[column]].append(column)
    labels = list(replicates)
    for (environment, time), columns in members.items():
        given = Counter(labels[column] for column in columns if labels[column])
        if repeated := [column for column in columns if given[labels[column]] > 1]:
            raise InputError(
                f"The samples {listing(names[column] or column + 1 for column in repeated)} are "
                f"all replicate {quote(labels[repeated[0]])} of {quote(environment)} at time "
                f"{time:g}. Give each a replicate of its own, or name what tells them apart with "
                f"{option('environment_columns')}."
            )
        free = (str(n) for n in range(1, len(columns) + 1) if str(n) not in given)
        for column in columns:
            labels[column] = labels[column] or next(free)
    order = sorted(
        range(len(cells)),
        key=lambda j: (_natural_key(cells[j][0]), cells[j][1], _natural_key(labels[j])),
    )
    uses = Counter(names)
    unique = [
        name if name and uses[name] == 1 else f"{name or f'{environment}_{time:g}'}_{label}"
        for name, (environment, time), label in zip(names, cells, labels, strict=True)
    ]
    design = Design(
        times=np.array([time for _, time in cells]),
        environments=np.array([environment for environment, _ in cells], object),
        replicates=np.array(labels, object),
        samples=np.array(unique, object),
    )
    return design, np.array(order)


def _natural_key(text: str) -> tuple[list[str], str]:
    """Return a key that sorts r2 before r10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)], text


def _numbers_or_text(texts: np.ndarray) -> np.ndarray:
    """Return a column as numbers if every cell is a number or missing, and otherwise unchanged."""
    missing = np.array([text.lower() in MISSING for text in texts])
    numbers = pd.to_numeric(np.where(missing, "", texts), errors="coerce")
    return numbers if not missing.all() and np.isfinite(numbers[~missing]).all() else texts
