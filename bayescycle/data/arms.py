"""The arms of an experiment: its environments, each with the control that it starts from.

Treatments are often applied at time 0, so one untreated control is sampled then and never again.
That control is the first time of every treatment, and is no environment to compare them with.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.data.design import Design
from bayescycle.data.wording import listing, quote


@dataclass(frozen=True, eq=False)
class Arms:
    """The series through time that a design holds.

    Attributes
    ----------
    names : tuple of str
        The environments in their order, without the controls that only start others.
    starts : dict of str to str
        For each arm that starts from a control, that control.
    members : array of bool, shape (arms, samples)
        Each arm's samples. Those of a control are in every arm that it starts.
    """

    names: tuple[str, ...]
    starts: dict[str, str]
    members: np.ndarray

    @classmethod
    def of(cls, design: Design) -> Self:
        """Find the arms. Only a control with no time but the first starts those that lack it.

        Of several such controls, as one for each genotype, an arm takes the one that it agrees
        with in every column of the sheet that tells them apart.
        """
        times = {name: design.observed(e) for e, name in enumerate(design.names)}
        controls = [name for name in times if times[name][-1] == design.all_times[0]]
        later = [name for name in times if times[name][0] > design.all_times[0]]
        starts = {}
        if len(controls) + len(later) == len(times):
            levels = factor_levels(design).values()
            telling = [level for level in levels if len({level[c] for c in controls}) > 1]
            for arm in later:
                alike = [c for c in controls if all(level[c] == level[arm] for level in telling)]
                if len(alike) == 1:
                    starts[arm] = alike[0]
        names = tuple(name for name in times if name not in starts.values())
        members = [np.isin(design.environments, [name, starts.get(name, name)]) for name in names]
        return cls(names, starts, np.array(members))

    @property
    def notes(self) -> list[str]:
        """Say which control starts which arms."""
        return [
            f"{quote(control)} was sampled only at the first time, so it is taken as the start of "
            f"{listing(arm for arm in self.starts if self.starts[arm] == control)}."
            for control in dict.fromkeys(self.starts.values())
        ]


def factor_levels(design: Design) -> dict[str, dict[str, str]]:
    """For each column of the sheet that makes the environment, its level in each environment."""
    levels = {}
    for header in design.sheet_roles.get("environment", ()):
        level = dict(zip(design.environments, design.sheet[header], strict=True))
        if len(set(level.values())) > 1:
            levels[header] = level
    return levels
