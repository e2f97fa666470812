"""Groups of samples that only their names tell apart, when the times come from elsewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from bayescycle.data.vocabulary import CLOCKS, UNITS

_TOKEN = re.compile(r"[+-]/[+-]|\+|\d+\.\d+[^\W_]*|[^\W_]+")
_OF_TIME = {*UNITS, *CLOCKS, "am", "pm", "light", "dark", "night", "morning", "evening"}
_REPLICATE = re.compile(
    r"(?i)(?<![^\W\d_])(?:(?:(?:bio|tech)?rep(?:licate|l|eat)?|mouse|animal|subject|donor|patient"
    r"|batch|lane|run)[ _.#-]?(?:[0-9]+|[a-z])|b?r[0-9]+|L00[0-9])(?![^\W_])"
)


def groups_in_names(
    names: Sequence[str], times: Sequence[float], known: Sequence[Hashable]
) -> list[str]:
    """Label each name by its words that recur through time and split the samples of a time.

    Samples are compared only within their `known` group. All labels are empty if there are none.
    """
    tokens = _without_last_counter([_TOKEN.findall(_REPLICATE.sub("_", name)) for name in names])
    seen_at = _times_of(tokens, times)
    # In wt4h and wt12, only the letters recur.
    tokens = [
        [word for t in row for word in ([t] if len(seen_at[t]) > 1 else _letters(t))]
        for row in tokens
    ]
    seen_at = _times_of(tokens, times)
    cells = list(zip(known, times, strict=True))
    sizes = Counter(cells)
    uses = Counter(
        (word, cell)
        for row, cell in zip(tokens, cells, strict=True)
        for word in {token.casefold() for token in row}
    )
    splitting = {word for (word, cell), number in uses.items() if number < sizes[cell]}
    enough = max(2, len(set(times)) / 5)

    def labelled(by: set[str]) -> list[str]:
        kept = (
            [t for t in row if t.casefold() in by and len(seen_at[t]) >= enough] for row in tokens
        )
        return list(map("_".join, kept))

    if any(labels := labelled(splitting)):
        return [""] * len(names) if _are_counters(labels, "1") else labels
    # Groups may also take turns, without a time in common.
    words = {t for t in seen_at if t.isalpha() and len(t) > 1 and t.casefold() not in _OF_TIME}
    turns = labelled({w.casefold() for w in words if _takes_turns(w, tokens, seen_at[w], cells)})
    return turns if all(turns) else labels


def are_clear(groups: Sequence[str], times: Sequence[float]) -> bool:
    """Whether the groups have names and series side by side, and are more than P1, P2 or A, B."""
    stems = {re.sub(r"\d+", "", group) for group in groups}
    spans = _times_of([[group] for group in groups], times)
    are_named = all(groups) and len(stems) == len(spans) and not _are_counters(groups, "a")
    sizes = [len(span) for span in spans.values()]
    return are_named and min(sizes) > 1 and sum(sizes) > len(set(times))


def are_codes(groups: Sequence[str]) -> bool:
    """Whether the groups are mere codes, such as A or P1, or times, such as ZT4 or 12h."""
    stems = {re.sub(r"[\d._]+", "", group).casefold() for group in groups}
    return all(len(stem) <= 1 or stem in _OF_TIME for stem in stems)


def _takes_turns(
    word: str, tokens: list[list[str]], own: set[float], cells: list[tuple[Hashable, float]]
) -> bool:
    """Whether, in a group that has the word, samples without it fall between those with it."""
    if len(own) < 2:
        return False
    groups = {group for row, (group, _) in zip(tokens, cells, strict=True) if word in row}
    first, last = min(own), max(own)
    return any(
        group in groups and first < time < last and word.casefold() not in map(str.casefold, row)
        for row, (group, time) in zip(tokens, cells, strict=True)
    )


def _times_of(tokens: list[list[str]], times: Sequence[float]) -> dict[str, set[float]]:
    seen_at = defaultdict(set)
    for row, time in zip(tokens, times, strict=True):
        for token in row:
            seen_at[token].add(time)
    return seen_at


def _letters(token: str) -> list[str]:
    runs = re.findall(r"[^\W\d_]{2,}|^[^\W\d_](?=\d)", token)
    return [run for run in runs if run.casefold() not in UNITS or token.startswith(run)]


def _without_last_counter(tokens: list[list[str]]) -> list[list[str]]:
    """Drop the 1, 2, 3 or A, B, C that ends the names of replicates."""
    is_short = [bool(row and re.fullmatch(r"(?i)[0-9]{1,2}|[a-z]", row[-1])) for row in tokens]
    last = [row[-1] for row, short in zip(tokens, is_short, strict=True) if short]
    if _are_counters(last, "1") or _are_counters(last, "a"):
        return [row[:-1] if short else row for row, short in zip(tokens, is_short, strict=True)]
    return tokens


def _are_counters(labels: Sequence[str], first: str) -> bool:
    """Whether the labels count from 1 or from A, with at most half of the steps left out."""
    found = {label.casefold().lstrip("0") for label in labels}
    steps = range(2 * len(found))
    allowed = {str(1 + step) if first == "1" else chr(ord("a") + step) for step in steps}
    return first in found and found <= allowed
