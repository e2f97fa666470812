"""Which kind of rhythm the samples show: a released culture, or a steady rhythm on a shared clock.

One day of samples cannot show whether a cycle repeats or fades, so it is settled before the fit.
Longer series are fitted with fading allowed, and the fit decides.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescycle.curves.quadrature import wave
from bayescycle.data.timecourse import TimeCourse
from bayescycle.periods import rules
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.screening.columns import covers, day_length, repeats
from bayescycle.periods.screening.culture import Culture
from bayescycle.periods.screening.evidence import NullModel
from bayescycle.periods.screening.search import Search, count_votes
from bayescycle.periods.screening.usable import usable


def settle_before_fit(
    data: TimeCourse, period_range: tuple[float, float] | None, *, markers: bool
) -> dict[str, Any]:
    """Return the `rhythm` and `period_range` that the design calls for, if it calls for any.

    `markers` says that the user chose these genes as cycling.
    """
    day, design = day_length(data.time_unit), data.sample_table
    series = [design.observed(k) for k in range(len(design.names))]
    if min(map(len, series)) < rules.MIN_STEADY_TIMES:
        return {}
    low, high = period_range or (0.0, np.inf)
    if low == high:
        single = not all(repeats(times, low) for times in series)
        too_few = min(map(len, series)) < rules.MIN_TIMES
        return {"rhythm": "steady"} if too_few or (single and is_daily(low, day)) else {}
    one_day = all(covers(times, day) for times in series) and not any(
        np.ptp(times) >= rules.REPEATED_CYCLES * day for times in series
    )
    if not (one_day and low <= day <= high):
        return {}
    parts = map(data.environment, design.names)
    if any(_shows_another_period(part, day, period_range, markers) for part in parts):
        return {}
    return {"rhythm": "steady", "period_range": (day, day)}


def settled_note(period_range: tuple[float, float] | None) -> str:
    """Say what `settle_before_fit` decided."""
    fixed = period_range is not None and period_range[0] == period_range[1]
    period = f", with a period of {period_range[0]:g}" if period_range and fixed else ""
    return f"The samples cannot show a cycle repeat or fade, so it was taken to be steady{period}."


def is_daily(period: float, day: float) -> bool:
    """Whether a period is in the circadian range."""
    return abs(period / day - 1) <= rules.DAILY + 1e-9


def is_steady(cultures: Sequence[Culture], series: Sequence[np.ndarray], day: float) -> bool:
    """Whether the fitted waves keep their amplitude. Where that is in doubt, daily ones do."""
    pairs = list(zip(cultures, series, strict=True))
    verdicts = []
    for culture, times in [pair for pair in pairs if pair[0].cycles] or pairs:
        reach = rules.EVIDENT_ERRORS * np.sqrt(culture.covariance[1, 1])
        sigmas = np.sqrt((culture.sigma**2 + np.array([[-reach], [reach]])).clip(0, 1))
        first, last = np.abs(wave(times[[0, -1]], culture.period, sigmas)).T
        least, most = 1 - last / first.clip(1e-100)
        ruled_out = culture.cycles and reach > 0 and most < rules.FADING
        daily = is_daily(culture.period, day) and not (culture.cycles and least > rules.FADING)
        verdicts.append(ruled_out or daily)
    return all(verdicts)


def made_steady(cultures: Sequence[Culture], day: float, known: bool) -> list[Culture]:
    """Return the waves without fading, each at exactly a day unless its fit rules that out.

    An environment with no cycle of its own takes another's period, so that the few genes which
    still cycle there can be found. With a `known` period, every environment is tested.
    """
    found = [culture for culture in cultures if culture.cycles]
    steady = []
    for culture in cultures:
        source = culture if culture.cycles or not found else found[0]
        (low, high), variance = source.bounds.period, source.covariance[0, 0]
        near = abs(source.period - day) <= rules.EVIDENT_ERRORS * np.sqrt(variance)
        exact = low <= day <= high and is_daily(source.period, day) and (near or not found)
        period, variance = (day, 0.0) if exact else (source.period, variance)
        covariance, tested = np.diag([variance, 0.0]), known or bool(found)
        steady.append(
            Culture(period, 0.0, covariance, culture.bounds, tested, True, culture.cycles)
        )
    return steady


def _shows_another_period(
    part: TimeCourse, day: float, period_range: tuple[float, float] | None, markers: bool
) -> bool:
    """Whether a wave that repeats within the day describes the genes better than a daily one."""
    part = part.take(usable(part))
    if len(part.sample_table.all_times) < rules.MIN_TIMES or not len(part.genes):
        return False
    bounds = Bounds.for_times(part.times, period_range)
    # Lasting waves are a cheap first look: the daily one nearly always wins.
    periods = np.geomspace(*bounds.period, 30)
    periods = np.r_[day, periods[repeats(part.times, periods)]]
    null = NullModel.plain(part)
    votes = count_votes(
        null.log_bayes_factors(part.values, wave(part.times, periods[:, None], 0.0))
    )
    return bool(votes.argmax()) and (markers or Search.within(part, bounds).evidence.convincing)
