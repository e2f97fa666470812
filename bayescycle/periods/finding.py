"""What a search for cycling genes found, in plain sentences."""

import numpy as np
import pandas as pd

from bayescycle.data.wording import count, option
from bayescycle.inference.circular import TURN
from bayescycle.periods import rules
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.screening.columns import repeats
from bayescycle.periods.screening.culture import Culture
from bayescycle.periods.screening.screen import Screen

_CHANGES = {
    "kept": "kept their cycle",
    "lost": "lost it",
    "gained": "gained one",
    "shifted": "shifted",
    "amplitude": "changed in amplitude",
}


def of_rhythm(screen: Screen, asked: bool, assumed: bool) -> str:
    """Say which kind of rhythm the genes were tested for, and why.

    `asked` says that the user chose the kind, and `assumed` that a period of a day was assumed.
    """
    culture = next(iter(screen.cultures.values()))
    if not culture.steady:
        why = "as asked" if asked else "since the cycle may fade"
        return f"The samples were analysed as a culture released from arrest at time 0, {why}."
    text = "The rhythm was taken to be steady, with peaks on the clock of the sample times"
    if assumed:
        hours = "" if screen.data.time_unit else ", taking the times to be hours"
        return (
            f"{text}. The samples cover about one day and show no other period better, so a "
            f"period of {_time(screen, culture.period)} was assumed{hours}."
        )
    if asked:
        return f"{text}, as asked."
    why = "no fading is evident" if screen.rhythm == "auto" else "the samples cannot show fading"
    return f"{text}: {why}."


def of_environment(screen: Screen, name: str, estimates: pd.DataFrame) -> str:
    """Give one environment's calls and period. `estimates` are its rows of culture.csv."""
    culture, genes = screen.cultures[name], screen.genes
    genes = genes[genes["environment"] == name]
    tested = genes[genes["status"] == "ok"]
    smallest = tested["smallest_amplitude"].min() if "smallest_amplitude" in tested else 0
    size = f" {_swing(screen, smallest)}" if smallest else ""
    rate, called = screen.false_discovery_rate, int(tested["cycling"].sum())
    calls = (
        f"Of {count(len(tested), 'gene')}, {called:,} {'cycles' if called == 1 else 'cycle'}{size},"
        f" at a false discovery rate of {rate:.3g}."
    )
    if skipped := len(genes) - len(tested):
        calls += f" Another {skipped:,} could not be analysed."
    halves = _of_second_harmonic(screen, tested, culture.period / 2)
    return f"{calls} {_of_period(screen, culture, estimates)}{halves}"


def _swing(screen: Screen, amplitude: float) -> str:
    """Give an amplitude as a fold change too. Values that came as logarithms may have any base."""
    scale = " if the values are log2" * (screen.data.transform == "none")
    folds = 2 ** min(2 * amplitude, 100)
    return f"with an amplitude over {amplitude:.2g} ({folds:.3g}-fold from trough to peak{scale})"


def _of_second_harmonic(screen: Screen, genes: pd.DataFrame, period: float) -> str:
    if "harmonic_q_value" not in genes:
        return ""
    found = int((genes["harmonic_q_value"] <= screen.false_discovery_rate).sum())
    return (
        f" In {count(found, 'gene')} there is a wave of half that period, "
        f"{_time(screen, period, 3)}: a rhythm of its own, or a sharp peak."
    ) * bool(found)


def _of_period(screen: Screen, culture: Culture, estimates: pd.DataFrame) -> str:
    period, sigma, half_life = (
        estimates.set_index("parameter").loc[["period", "sigma", "half_life"]].itertuples()
    )
    if culture.steady and not period.lower < period.upper:
        return f"Genes were tested at a period of {_time(screen, culture.period)}."
    limits = (
        f"{screen.level:.0%} interval {period.lower:.4g} to {period.upper:.4g}"
        if period.lower < period.upper
        else "fixed"
    )
    text = f"The period is {_time(screen, period.estimate)} ({limits})"
    if culture.steady:
        rounded = f", so genes were tested at {_time(screen, culture.period)}"
        return f"{text}{rounded * bool(culture.period != period.estimate)}."
    if not culture.bounds.sigma:
        return f"{text}. Sigma was fixed at 0."
    if sigma.lower > 0:
        return (
            f"{text}. Cells differ in period by sigma = {sigma.estimate:.2g}, which halves the "
            f"amplitude by time {_time(screen, half_life.estimate, 3)}."
        )
    return f"{text}. No loss of synchrony is evident: sigma is at most {sigma.upper:.2g}."


def of_no_cycle(screen: Screen, name: str, assumed: bool) -> str:
    """Say that nothing was found, and at which periods something could have been."""
    culture, times = screen.cultures[name], screen.data.times[screen.data.environments == name]
    opening = "No cycle was found, so no gene is called."
    if culture.cycles or culture.bounds.period[0] == culture.bounds.period[1]:
        also = ""
        if assumed and len(np.unique(times)) >= rules.MIN_TIMES:
            shorter = _repeating(times, Bounds.for_times(times))
            also = (
                f" The samples could also have shown {_range(screen, shorter)}." if shorter else ""
            )
        return f"{opening} Genes were tested at a period of {_time(screen, culture.period)}.{also}"
    shown = _repeating(times, culture.bounds)
    if not _needs_repeats(screen, name, culture, times):
        return f"{opening} The samples were tested for {_range(screen, culture.bounds.period)}."
    could = _range(screen, shown) if shown else "no period, since none would come round again"
    return (
        f"{opening} The samples could have shown {could}. To test another, or to be more "
        f"sensitive to one that you expect, give it as {option('period')}, or name markers."
    )


def of_changes(screen: Screen, pair: tuple[str, str], changes: pd.DataFrame) -> str:
    """Count the classes of change between two environments, and give the shift that all share."""
    counts, rate = changes["change"].value_counts(), screen.false_discovery_rate
    listed = ", ".join(f"{counts.get(key, 0):,} {words}" for key, words in _CHANGES.items())
    levels = count(int((changes["level_q_value"] <= rate).sum()), "gene")
    text = (
        f"From {pair[0]} to {pair[1]}, of the genes: {listed}. The rest are undecided, or cycle in "
        f"neither. The mean level differs in {levels}."
    )
    shift, culture = screen.shifts[pair], screen.cultures[pair[0]]
    if np.isnan(shift.delay):
        return text
    test = shift.test(screen.level)
    # Released cultures have periods of their own, so only a share of a cycle compares them.
    scale = culture.period if culture.steady else 1.0
    low, high = sorted(np.sign(shift.delay) * scale * np.array([test["lower"], test["upper"]]))
    size = abs(shift.delay) / TURN * scale
    amount = _time(screen, size, 3) if culture.steady else f"{size:.2g} of a cycle"
    detail = (
        f"{amount} {'later' if shift.delay > 0 else 'earlier'} in {pair[1]} ({screen.level:.0%} "
        f"interval {low:.3g} to {high:.3g}, p = {test['p_value']:.2g})"
    )
    shared = f"the {shift.genes:,} genes that cycle in both"
    if low > 0:
        return f"{text} Together, {shared} peak {detail}."
    return f"{text} No shift is evident in {shared}, taken together: the estimate is {detail}."


def _needs_repeats(screen: Screen, name: str, culture: Culture, times: np.ndarray) -> bool:
    """Whether a search of the table asked the cycle to come round again."""
    wide = culture.bounds.frequencies(times) >= 1
    default = culture.bounds.period == Bounds.for_times(times, steady=True).period
    return name in screen.searched and (wide or default)


def _repeating(times: np.ndarray, bounds: Bounds) -> tuple[float, float] | None:
    periods = np.geomspace(*bounds.period, 500)
    periods = periods[repeats(times, periods)]
    return (periods[0], periods[-1]) if len(periods) else None


def _range(screen: Screen, periods: tuple[float, float]) -> str:
    return f"periods from {periods[0]:.3g} to {_time(screen, periods[1], 3)}"


def _time(screen: Screen, value: float, digits: int = 4) -> str:
    return f"{float(f'{value:.{digits}g}'):g} {screen.data.time_unit or ''}".rstrip()
