"""Time on the horizontal axis: linear, stretched for crowded early samples, or side by side."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from bayescycle.data.timecourse import TimeCourse
from bayescycle.plots.style import FAINT, SMALL, Style, inches_across, label, plain, with_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The axis is log-like if half of the sampled times lie within this first share of the span.
_CROWDED = 0.22
_GAP = 0.125


@dataclass(frozen=True, eq=False)
class TimeAxis:
    """An axis for some distinct, sorted times. Its data coordinates are the times themselves."""

    times: np.ndarray
    unit: str | None = None

    @classmethod
    def of(cls, data: TimeCourse) -> Self:
        return cls(np.unique(data.times), data.time_unit)

    @cached_property
    def stretched(self) -> bool:
        times = self.times
        return len(times) > 3 and bool(np.median(times) - times[0] < _CROWDED * np.ptp(times))

    @property
    def title(self) -> str:
        return with_unit("Time", self.unit) + ", log-like scale" * self.stretched

    def fraction(self, times: ArrayLike) -> np.ndarray:
        """Return the places of times between the first sample, at 0, and the last, at 1."""
        if len(self.times) == 1:
            return np.full(np.shape(times), 0.5)
        return self._forward(np.asarray(times, float)) / self._forward(self.times[-1])

    def _forward(self, times: np.ndarray) -> np.ndarray:
        steps = (times - self.times[0]) / (self.times[1] - self.times[0])
        return np.arcsinh(steps) if self.stretched else steps

    def _backward(self, places: np.ndarray) -> np.ndarray:
        return self.times[0] + (self.times[1] - self.times[0]) * np.sinh(places)

    def ticks(self, most: int) -> np.ndarray:
        """Return sampled times that lie far enough apart to be labelled."""
        places, kept = self.fraction(self.times), [0]
        for i in range(1, len(places)):
            if min(places[i] - places[kept[-1]], 1 - places[i]) >= 1 / most:
                kept.append(i)
        return self.times[sorted({*kept, len(places) - 1})]

    def place(self, environment: str, times: ArrayLike) -> np.ndarray:
        return np.asarray(times, float)

    def apply(self, ax: "Axes") -> None:
        if self.stretched:
            ax.set_xscale("function", functions=(self._forward, self._backward))
            ax.set_xticks(ticks := self.ticks(6), time_labels(ticks))
        label(ax, x=self.title)


@dataclass(frozen=True, eq=False)
class SplitTimeAxis:
    """One axis that holds each environment's own time axis in turn."""

    parts: Mapping[str, TimeAxis]

    @classmethod
    def of(cls, data: TimeCourse) -> Self:
        times = {name: data.times[data.environments == name] for name in data.environment_names}
        return cls({name: TimeAxis(np.unique(t), data.time_unit) for name, t in times.items()})

    def place(self, environment: str, times: ArrayLike) -> np.ndarray:
        start = list(self.parts).index(environment) * (1 + _GAP)
        return start + self.parts[environment].fraction(times)

    def name_parts(self, ax: "Axes") -> None:
        """Write each environment's name at the top of its part."""
        look: Style = {
            "size": SMALL - 1,
            "ha": "center",
            "va": "top",
            "transform": ax.get_xaxis_transform(),
        }
        longest = int(15 * inches_across(ax) / len(self.parts))
        for i, name in enumerate(self.parts):
            ax.text(i * (1 + _GAP) + 0.5, 1, plain(name, max(longest, 3)), **look)

    def apply(self, ax: "Axes") -> None:
        count, parts = len(self.parts), self.parts
        inches = inches_across(ax) / count
        ticks = {name: part.ticks(max(int(inches * 2.8), 1)) for name, part in parts.items()}
        if inches < 0.55:
            ticks = {name: times[-1:] for name, times in ticks.items()}
        places = np.concatenate([self.place(name, times) for name, times in ticks.items()])
        ax.set_xticks(places, time_labels(np.concatenate(list(ticks.values()))))
        # Labels at the ends turn inwards, or they would run into the next environment's.
        for tick, place in zip(ax.xaxis.majorTicks, places % (1 + _GAP), strict=False):
            tick.label1.set_horizontalalignment(
                "left" if place == 0 else "right" if place == 1 else "center"
            )
        ax.set_xlim(-_GAP / 2, count * (1 + _GAP) - _GAP / 2)
        dividers = np.arange(1, count) * (1 + _GAP) - _GAP / 2
        ax.vlines(dividers, 0, 1, transform=ax.get_xaxis_transform(), color=FAINT, lw=0.8)
        titles = {part.title for part in parts.values()}
        label(ax, x=min(titles) + ", partly log-like" * (len(titles) > 1))


def time_labels(times: np.ndarray) -> list[str]:
    """Write times with three significant digits, or with as many more as keep them apart."""
    for digits in range(3, 16):
        rounded = [float(f"{time:.{digits}g}") if time % 1 else time for time in times]
        if len(set(rounded)) == len(set(times)):
            break
    return [f"{time:.15g}" for time in rounded]
