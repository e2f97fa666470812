"""Values as they were read, before any cleaning or transform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayescycle.data.design import Design, complete_design

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Measurements:
    """A gene-by-sample matrix and its design: what the readers give, and `TimeCourse` starts from.

    `names` are the genes' common names, where the input has them. `notes` says what was done to
    the input. Those that are a `Caution` become warnings. `known_transform` is the one that
    the format implies, such as "counts" for the output of Salmon.
    """

    genes: np.ndarray
    values: np.ndarray
    design: Design
    time_unit: str | None = None
    notes: tuple[str, ...] = ()
    names: np.ndarray | None = None
    known_transform: str | None = None

    @classmethod
    def from_unsorted(
        cls,
        genes: np.ndarray,
        values: np.ndarray,
        *,
        names: Sequence[str],
        times: Sequence[float],
        environments: Sequence[str],
        replicates: Sequence[str],
        sheet: Mapping[str, Sequence[str]],
        sheet_roles: dict[str, tuple[str, ...]],
        time_unit: str | None,
    ) -> Self:
        """Sort the samples by environment, time and replicate, and fill in their empty labels."""
        design, order = complete_design(times, environments, replicates, names)
        columns = {header: np.array(texts, object) for header, texts in sheet.items()}
        design = replace(design, sheet=columns, sheet_roles=sheet_roles).take(order)
        ordered = np.empty(values.shape)
        # Blocks of rows fit the cache, which matters if the values are stored column by column.
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            ordered[rows] = values[rows, order]
        return cls(genes, ordered, design, time_unit)

    @property
    def samples(self) -> np.ndarray:
        """The names of the samples."""
        return np.asarray(self.design.samples)

    def take_samples(self, columns: np.ndarray) -> Self:
        """Keep samples by position or by a boolean mask."""
        return replace(self, values=self.values[:, columns], design=self.design.take(columns))

    def with_notes(self, *notes: str) -> Self:
        """Add notes."""
        return replace(self, notes=(*self.notes, *notes))
