"""Choosing the genes that a culture is estimated from, when the user names none."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.periods import rules
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.screening.evidence import Evidence
from bayescycle.periods.screening.search import Search
from bayescycle.periods.screening.usable import split_environments, usable


@dataclass(frozen=True)
class Markers:
    """The chosen genes, and the search's evidence in each environment that had a say in them.

    These genes were picked for looking like a cycle, so they cannot be asked whether there is one.
    """

    data: TimeCourse
    evidence: dict[str, Evidence]

    @property
    def notes(self) -> list[str]:
        count = len(self.data.genes)
        if any(evidence.convincing for evidence in self.evidence.values()):
            return [f"A search of the whole table chose {count} genes to serve as markers."]
        return [
            f"No cycle was found in the whole table. The fit is of the {count} genes that look "
            "most like one, and its period estimates nothing."
        ]


def find_markers(
    data: TimeCourse, bounds: Callable[[np.ndarray], Bounds], steady: bool = False
) -> Markers:
    """Search each environment, and pool the best genes of those that cycle."""
    parts = split_environments(data, bounds).values()
    data = data.take(np.all([usable(part, steady=steady) for part in parts], axis=0))
    if not len(data.genes):
        raise InputError("No gene varies and has enough values for a wave in every environment.")
    searches = {}
    for name in data.environment_names:
        part = data.environment(name)
        own = bounds(part.times)
        known = steady and own.period[0] == own.period[1]
        searches[name] = Search.steady(part, own.period[0]) if known else Search.within(part, own)
    searches = {n: s for n, s in searches.items() if s.evidence.convincing} or searches
    share = max(rules.POOLED_MARKERS // len(searches), 1)
    rows = np.unique(np.concatenate([search.rows[:share] for search in searches.values()]))
    return Markers(data.take(rows), {name: search.evidence for name, search in searches.items()})
