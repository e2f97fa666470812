"""The tests of clusters as the report shows them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayescycle.mixture import rules
from bayescycle.report.common import BOUND_NOTE, as_bounds
from bayescycle.report.page import Block, Table

_RESULTS = {"effect": "Size of the difference", "p_value": "p-value", "q_value": "q-value"}
_RELATIONS = {
    "linear": "a linear function of another's",
    "shift": "another's plus a constant",
    "multiple": "a multiple of another's",
}
# Below this, a p-value has underflowed.
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class ClusterTests:
    """The `table` of tests.csv, with the options that it was made with."""

    table: pd.DataFrame
    fdr: float
    resamples: int
    relation: str

    @property
    def method(self) -> str | None:
        """How the tests were made, or None if none could be."""
        return next(iter(self.table["method"][self.table["p_value"].notna()]), None)

    @property
    def least_p_values(self) -> list[float]:
        """The p-values that mean only that no resample was as extreme as the data."""
        if self.method == "bootstrap":
            return [1 / (self.resamples + 1)]
        least = 1 / (rules.PERMUTATIONS + 1)
        return [least, least / (1 - rules.F_TEST_SHARE)] if self.method == "samples" else []

    def overall(self, test: str) -> pd.DataFrame:
        """Return each cluster's test of all environments together."""
        return self.table[self.table["test"] == test].drop_duplicates("cluster")

    def environment_blocks(self) -> list[Block]:
        """Return the tables on whether each cluster differs between environments."""
        overall, cluster = self.overall("environment"), {"cluster": "Cluster"}
        pairs = self.table.query("test == 'environment'").drop(overall.index)
        return [
            *self._shown("Does the cluster differ between environments?", overall, cluster),
            *self._shown(
                "Does it differ by more than a constant?", self.overall("interaction"), cluster
            ),
            *self._shown(
                "Each pair of environments, the clearest differences first",
                pairs.sort_values(["p_value", "effect"], ascending=[True, False]),
                cluster | {"environment": "Environment", "other_environment": "Against"},
                folded=True,
            ),
        ]

    def cluster_blocks(self, patterns: pd.DataFrame) -> list[Block]:
        """Return the tables on whether clusters differ from each other, with that of `patterns`."""
        blocks: list[Block] = []
        place = {"environment": "Environment"} if len(patterns) > 1 else {}
        if len(self.overall("same_curve")) and patterns["patterns"].notna().any():
            columns = place | {"patterns": "Distinct curves"}
            columns |= {"groups": "Clusters (+ joins those not told apart)", "note": "Note"}
            caption = "How many of the clusters' curves can be told apart?"
            blocks.append(Table(caption, patterns, columns, "patterns.csv"))
        questions = {
            "same_curve": ("Do two clusters' curves differ?", "differ"),
            "related_curve": (f"Is one cluster's curve {_RELATIONS[self.relation]}?", "no"),
        }
        columns = {"cluster": "Cluster", "other_cluster": "Against"} | place
        for test, (question, answer) in questions.items():
            rows = self.table[self.table["test"] == test].sort_values("effect")
            caption = f"{question} The closest pairs first"
            blocks += self._shown(caption, rows, columns, answer, folded=True)
        return blocks

    def _shown(
        self,
        caption: str,
        rows: pd.DataFrame,
        columns: Mapping[str, str],
        rejected: str = "differs",
        folded: bool = False,
    ) -> list[Block]:
        """Return a table of tests with their answers in words, unless none could be made."""
        if rows["p_value"].isna().all():
            return []
        p_values = rows["p_value"].to_numpy()
        least = np.isclose(p_values[:, None], self.least_p_values, rtol=1e-9, atol=0).any(axis=1)
        why = "not tested: " + rows["note"].str.removeprefix("no test: ")
        answers = np.where(rows["q_value"] <= self.fdr, rejected, "undecided")
        shown = rows.assign(answer=why.where(np.isnan(p_values), answers))
        for column in ("p_value", "q_value"):
            shown[column] = as_bounds(rows[column].clip(lower=_TINY), least | (p_values < _TINY))
        note = "Sizes are root mean squares." + f" {BOUND_NOTE}" * bool(least.any())
        columns = {**columns, "answer": "Answer", **_RESULTS}
        return [Table(caption, shown, columns, "tests.csv", folded, note)]
