"""Gene-level covariates: from a table to a model matrix."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from bayescycle.errors import InputError

_MOST_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class CovariateCoding:
    """Numbers are centred and scaled. A category gets a column for each level but its first.

    Attributes
    ----------
    columns : dict
        For each column of the table, its levels, or None if it is numeric.
    centres, scales : arrays, shape (coded columns,)
    """

    columns: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    centres: np.ndarray = field(default_factory=lambda: np.zeros(0))
    scales: np.ndarray = field(default_factory=lambda: np.ones(0))

    @classmethod
    def learn(cls, table: pd.DataFrame | None, genes: np.ndarray) -> Self:
        """Set the coding from the genes to be fitted, and check that it can be estimated."""
        if table is None:
            return cls()
        aligned = _align(table, genes).dropna()
        if len(aligned) < len(genes) / 2:
            raise InputError(
                f"The covariates are complete for only {len(aligned)} of the {len(genes)} genes. "
                f"Index the table by gene, with names as in the data, such as {genes[0]!r}."
            )
        columns = {
            name: None
            if pd.api.types.is_numeric_dtype(column)
            else tuple(sorted(set(column.astype(str))))
            for name, column in sorted(aligned.items(), key=lambda item: item[0])
        }
        coding = cls(columns)
        if len(coding.names) > _MOST_COLUMNS:
            widest = max(columns, key=lambda name: len(columns[name] or ()))
            raise InputError(
                f"The covariates make {len(coding.names)} columns, and the limit is "
                f"{_MOST_COLUMNS}. {widest!r} makes the most: drop it, merge its categories or, "
                "if it is meant to be a number, remove the text from it."
            )
        raw = coding._model_matrix(aligned)
        centres, scales = raw.mean(axis=0), raw.std(axis=0)
        varied = np.ptp(raw, axis=0) > 0
        standard = (raw - centres) / np.where(varied, scales, np.inf)
        for k, name in enumerate(coding.names):
            if np.linalg.matrix_rank(standard[:, : k + 1], rtol=1e-8) <= k:
                raise InputError(
                    f"The covariate {name!r} is constant, or follows from the others, so its "
                    "effect cannot be estimated. Drop it."
                )
        return replace(coding, centres=centres, scales=scales)

    @property
    def names(self) -> list[str]:
        """The name of each coded column."""
        return [
            label
            for name, levels in self.columns.items()
            for label in ([name] if levels is None else [f"{name}={k}" for k in levels[1:]])
        ]

    def encode(self, table: pd.DataFrame | None, genes: np.ndarray) -> np.ndarray:
        """Return a row for each gene, with NaN where a value is absent or its category is new."""
        if not self.columns:
            return np.zeros((len(genes), 0))
        aligned = pd.DataFrame() if table is None else _align(table, genes)
        if absent := [name for name in self.columns if name not in aligned]:
            raise InputError(f"The fit used covariates; pass a table with the columns {absent}.")
        return (self._model_matrix(aligned) - self.centres) / self.scales

    def _model_matrix(self, table: pd.DataFrame) -> np.ndarray:
        """Return the treatment-coded columns, without the intercept."""
        from formulaic import model_matrix

        # The users' names may hold anything, so they stay out of the formula.
        variables = pd.DataFrame(
            {
                f"x{k}": _typed(table[name], levels)
                for k, (name, levels) in enumerate(self.columns.items())
                if levels is None or len(levels) > 1
            },
            index=range(len(table)),
        )
        formula = " + ".join(["1", *variables])
        matrix = np.array(model_matrix(formula, variables, na_action="ignore"), float, order="C")
        matrix[variables.isna().any(axis=1)] = np.nan
        return matrix[:, 1:]


def _typed(column: pd.Series, levels: tuple[str, ...] | None) -> np.ndarray | pd.Categorical:
    """Return a column as numbers or as these categories. Any other value becomes missing."""
    if levels is None:
        return pd.to_numeric(column, errors="coerce").to_numpy(float)
    return pd.Categorical(column.astype(str)).set_categories(levels)


def _align(table: pd.DataFrame, genes: np.ndarray) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame | pd.Series) or table.empty:
        raise InputError(
            "Give the covariates as a DataFrame with a row for each gene and at least one column; "
            f"got {'an empty table' if hasattr(table, 'empty') else type(table).__name__}."
        )
    table = pd.DataFrame(table).rename(columns=str)
    if "gene" in table:
        table = table.set_index("gene")
    table = table.set_axis(table.index.astype(str)).replace([np.inf, -np.inf], np.nan)
    table = table[~table.reset_index(names="gene").duplicated().to_numpy()]
    if table.index.has_duplicates:
        gene = table.index[table.index.duplicated()][0]
        raise InputError(f"The covariates have different rows for {gene!r}. Keep one of them.")
    return table.reindex(genes)
