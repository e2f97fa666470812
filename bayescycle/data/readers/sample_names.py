"""The design that sample names spell, such as 15min, CT18, ZT4_rep2 or WT_30_r1.

Names are read together, since one name alone cannot say whether its number is a time, a replicate
or part of a strain. Names that can be read in two ways are refused.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, pairwise
from statistics import median

from bayescycle.data.readers.file_names import sample_labels
from bayescycle.data.readers.groups import are_clear, groups_in_names
from bayescycle.data.readers.matrix import Sample
from bayescycle.data.readers.numbers import as_float
from bayescycle.data.vocabulary import CLOCKS, SUBJECT, UNIT, UNITS
from bayescycle.data.wording import listing
from bayescycle.errors import InputError


class UnclearTimes(InputError):
    """Names whose times cannot be told. The caller adds the file and the remedy."""


def _refuse(names: Sequence[str], reasons: Sequence[str | None]) -> None:
    """Raise one error for all the names that have a reason to be refused."""
    by_reason = defaultdict(list)
    for name, reason in dict.fromkeys(zip(names, reasons, strict=True)):
        if reason:
            by_reason[reason].append(name)
    if by_reason:
        parts = (f"{listing(odd)} ({reason})" for reason, odd in by_reason.items())
        raise UnclearTimes(f"cannot tell the time of {', nor of '.join(parts)}")


class _Certainty(IntEnum):
    """How surely a number is a time."""

    ATTACHED = 1  # alpha14
    ALONE = 2  # WT_30
    NAMED = 3  # T30, day3, WT30min
    WITH_UNIT = 4  # 30min


@dataclass(frozen=True)
class _Reading:
    """One way to find a time in a name."""

    certainty: _Certainty
    time: float
    unit: str | None
    before: str = ""
    after: str = ""
    prefix: str = ""
    head: str = ""  # all that stands before the digits
    digits: str = ""


_PARTS: dict[tuple, int] = {("d", "h"): 24, ("h", "min"): 60, ("min", "s"): 60}
_LETTER = r"[^\W\d_]"
_WORD = r"[^\W_]"
_SEPARATORS = " _-.,:;=/|()[]"
_NUMBER = re.compile(
    rf"(?P<minus>(?<![^\s_(=])-)?(?P<number>(?:[0-9]+(?:[.,p][0-9]+)?|^\.[0-9]+))"
    # After a separator, M is a male and h2o2 a treatment.
    rf"(?:(?:[ _-](?!(?-i:[MSDW])(?!{_LETTER})|[a-z]+[0-9]))?(?P<unit>{UNIT})(?!{_LETTER}))?",
    re.IGNORECASE,
)
_TIME_WORDS = "|".join(["time ?point", "time", "tp", "t", "x", *CLOCKS, "hr", "hours?", "days?"])
_PREFIX = re.compile(
    rf"(?<!{_WORD})(?:({_TIME_WORDS}|weeks?|wk|min)[ _=:.-]{{0,3}}|([dh]))$", re.IGNORECASE
)
_REPLICATE = re.compile(
    rf"(?<!{_LETTER})(?:(?:bio)?rep(?:licate|l)?[ _.#-]?([0-9]+|[a-z])|b?r([0-9]+))(?!{_WORD})",
    re.IGNORECASE,
)
_SERIAL = re.compile(
    rf"(?<!{_WORD})(?:(?:sample|array|arry|lib|library|lane|col|column|run|id|corrected)"
    rf"[ _.-]?[0-9]+x?|(?:s|gsm|[sed]r[rxs])[0-9]+)(?!{_WORD})",
    re.IGNORECASE,
)
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?|oct|nov|dec"
    "|(septem|octo|novem|decem)ber"
)
_DAY = re.compile(
    rf"(?i)(?<!{_WORD})((?:d|day|cycle)[ _]?[0-9]+|(?:[0-9]\w\w|first|second)[ _]?day)(?!{_WORD})"
)
_FRACTIONS = ("5", "25", "75", "33", "67")


def is_plain_time(name: str) -> bool:
    """Whether a name is a time and nothing else."""
    return any(not (r.before or r.after) for r in _likeliest_readings(_normalised(name)))


def have_clear_times(names: Sequence[str]) -> bool:
    """Whether most names have a number that a word or a unit marks as a time."""
    found = [_likeliest_readings(_normalised(name)) for name in sample_labels(names[:100])]
    return 2 * sum(any(r.certainty >= _Certainty.NAMED for r in rs) for rs in found) > len(found)


def parse_times(cells: Sequence[str]) -> list[tuple[float, str | None]]:
    """Read cells that are meant as times; return each one's number and unit."""
    readings = _choose_readings(cells, [_normalised(cell) for cell in cells])
    wordings = [_environment(reading).casefold() for reading in readings]
    if len(set(wordings)) > 1:
        _refuse(cells, [words and "not numbers on one scale" for words in wordings])
    _refuse(cells, [_ambiguity_in_numbering(readings)] * len(cells))
    return [(reading.time, reading.unit) for reading in readings]


def parse_names(names: Sequence[str]) -> list[Sample]:
    """Read each sample's time, environment and replicate from its name."""
    texts = [re.sub(r"\.\.\.[0-9]+$", "", _normalised(name)) for name in sample_labels(names)]
    texts = [re.sub(r"(?i)([cz]t[ _]?\d.*day)[ _.-](?=\d)", r"\1", text) for text in texts]
    texts = _without_serial_numbers(texts)
    texts, replicates = _without_copy_numbers(names, texts)
    for i, text in enumerate(texts):
        if marks := list(_REPLICATE.finditer(text)):
            mark = marks[-1]
            replicates[i] = mark[1] or mark[2]
            texts[i] = f"{text[: mark.start()]}_{text[mark.end() :]}".strip("_ ")
    if not any(replicates):
        texts, replicates = _without_bare_replicates(texts)
    readings = _choose_readings(names, texts)
    environments = _without_identifiers(readings)
    _refuse(names, [_ambiguity_in_table(readings, environments)] * len(names))
    series = defaultdict(list)
    for environment, reading in zip(environments, readings, strict=True):
        series[environment].append(reading)
    reasons = {
        environment: _ambiguity_in_series(members) for environment, members in series.items()
    }
    if len(series) > 1:
        if "" in series:
            bare_are_fewer = len(series[""]) < len(names) / 2
            odd = [label for label in series if bool(label) != bare_are_fewer]
            reasons |= dict.fromkeys(odd, "some names have an environment and others have none")
        elif all(len({r.time for r in members}) == 1 for members in series.values()):
            reasons = dict.fromkeys(series, "each would be an environment with a single time")
    _refuse(names, [reasons[environment] for environment in environments])
    return [
        Sample(name, reading.time, reading.unit, environment, replicate.lstrip("0") or replicate)
        for name, reading, environment, replicate in zip(
            names, readings, environments, replicates, strict=True
        )
    ]


def _normalised(name: str) -> str:
    return unicodedata.normalize("NFKC", name[:300]).replace("−", "-").strip()


def _readings(text: str) -> list[_Reading]:
    if (number := as_float(text)) is not None:
        return [_Reading(_Certainty.ALONE, number, None, digits=text)]
    readings = []
    for found in _NUMBER.finditer(text):
        before, after = text[: found.start()], text[found.end() :]
        time = float(re.sub("[,pP]", ".", found["number"])) * (-1 if found["minus"] else 1)
        unit = UNITS.get((found["unit"] or "").casefold())
        named = _PREFIX.search(before)
        prefix = (named[1] or named[2]).casefold() if named else ""
        if not unit and after[:1].isalpha():
            continue
        # T47D, 1M, 18S and H99 have other meanings, so any other number in the name comes first.
        if found["unit"] in ("D", "M", "S", "W") or (not unit and prefix in ("d", "h", "x")):
            certainty = _Certainty.ATTACHED
        elif prefix in CLOCKS or (unit and not before[-1:].isalpha()):
            certainty = _Certainty.WITH_UNIT
        elif unit or named:
            certainty = _Certainty.NAMED
        else:
            certainty = _Certainty.ATTACHED if before[-1:].isalpha() else _Certainty.ALONE
        before = before[: named.start()] if named else before
        unit = unit or CLOCKS.get(prefix) or UNITS.get(prefix)
        head = text[: found.start("number")]
        readings.append(
            _Reading(certainty, time, unit, before, after, prefix, head, found["number"])
        )
    return _with_sums(text, readings)


def _with_sums(text: str, readings: list[_Reading]) -> list[_Reading]:
    """Read 1h30, 1h 30min, day2_ZT4 and ZT4_day2 as one time."""
    for first, second in combinations(readings, 2):
        day, hour = (first, second) if first.unit == "d" else (second, first)
        if day.unit == "d" and day.certainty > _Certainty.ATTACHED and hour.prefix in CLOCKS:
            between = text[len(text) - len(first.after) : len(second.before)]
            before = "_".join(part.strip(_SEPARATORS) for part in (first.before, between))
            time = 24 * day.time + hour.time
            return [_Reading(_Certainty.WITH_UNIT, time, "h", before, second.after)]
    for first, second in pairwise(readings):
        between = text[len(text) - len(first.after) : len(second.before)]
        unit = second.unit or ("min" if first.unit == "h" and between == "" else None)
        parts = _PARTS.get((first.unit, unit))
        if not parts or first.certainty == _Certainty.ATTACHED or between.strip(_SEPARATORS):
            continue
        if second.unit or re.match(r"[0-5][0-9](?![0-9])", first.after):
            time = first.time * parts + second.time
            return [_Reading(_Certainty.WITH_UNIT, time, unit, first.before, second.after)]
    return readings


def _likeliest_readings(text: str) -> list[_Reading]:
    readings = _readings(text)
    best = max((reading.certainty for reading in readings), default=None)
    return [reading for reading in readings if reading.certainty == best]


def _choose_readings(names: Sequence[str], texts: Sequence[str]) -> list[_Reading]:
    choices = [_likeliest_readings(text) for text in texts]
    has_commas = any(re.search(r"\d,(\d\d?|\d{4,})(?!\d)|(?<!\d)0,\d", text) for text in texts)
    grouping = "." if has_commas else ","
    pairs = zip(texts, choices, strict=True)
    _refuse(names, [_ambiguity_in_name(text, found, grouping) for text, found in pairs])
    readings = [found[0] for found in choices]
    _refuse(names, _ambiguities_in_spelling(readings))
    return readings


def _ambiguity_in_name(text: str, found: list[_Reading], grouping: str) -> str | None:
    dates = r"\d:\d\d|\d[-/.]\d\d?[-/.]\d\d|\d[ _]?[ap]m(?![a-z])|\d[ _]?[AP]M(?![A-Za-z])"
    by_month = any(
        re.search(rf"(?i)(?<!{_LETTER})({_MONTH})[ _-]?#|#[ _-]?({_MONTH})(?!{_WORD})", _form(r))
        for r in found
        if not (r.unit or r.prefix)
    )
    if by_month or re.search(dates, text):
        return "a date or a clock does not say how much time has passed"
    if re.search(rf"(?<!\d)[1-9]\d?\d?[{grouping}]\d{{3}}(?!\d)", text):
        return "the mark could separate decimals or thousands"
    if len(found) != 1:
        return "several numbers could be the time" if found else "no number there can be a time"
    if re.search(rf"(?<!{_WORD})[EP]$", found[0].before, re.IGNORECASE):
        return "stages of development are not on one scale"
    return None


def _form(reading: _Reading) -> str:
    """The name with # for its time."""
    return f"{reading.head}#{reading.after}"


def _ambiguities_in_spelling(readings: Sequence[_Reading]) -> list[str | None]:
    """Find the signs, decimals and clocks of names that could not hold a minus, point or colon.

    Such a name is written like the others, but for a mark beside its number.
    """
    forms, digits = {_form(r) for r in readings}, {r.digits for r in readings}
    if _are_clock_times(digits) and any(text[0] == "0" for text in digits):
        return ["a date or a clock does not say how much time has passed"] * len(readings)
    unpadded = not digits.isdisjoint("123456789")
    all_split = digits <= {"0", *_FRACTIONS} and all(re.search(r"\d[_-]#", form) for form in forms)

    def reason(reading: _Reading) -> str | None:
        form = _form(reading)

        def is_other_without(pattern: str, rest: str = "#") -> bool:
            plain = re.sub(pattern, rest, form, flags=re.IGNORECASE)
            return plain != form and plain in forms

        signed = is_other_without(r"([.-]|m|n|(minus|neg)[ _]?)#") or is_other_without("-#", "_#")
        if reading.time > 0 and (reading.head == "X." or signed):
            return "what stands before the number may be a minus sign"
        is_fraction = reading.digits in _FRACTIONS
        if (
            (is_other_without(r"\d+[_-]#") and (is_fraction or re.search(r"(?<!\d)0[_-]#", form)))
            or is_other_without(rf"#_({'|'.join(_FRACTIONS)})(?!\d)")
            or (all_split and is_fraction and re.search(r"(?<!\d)0[_-]#", form))
            or (unpadded and re.fullmatch(r"0(5|25|75)", reading.digits))
        ):
            return "a decimal point may have been replaced or left out"
        return None

    return [reason(reading) for reading in readings]


def _are_clock_times(digits: set[str]) -> bool:
    return all(re.fullmatch(r"([01]\d|2[0-4])[0-5]\d", text) for text in digits)


def _without_identifiers(readings: Sequence[_Reading]) -> list[str]:
    """Return the environments. Codes that no two samples share, as in ZT4_m17, make none."""
    labels, times = [_environment(r) for r in readings], [r.time for r in readings]
    are_codes = len(set(labels)) == len(labels) >= 2 * len(set(times)) > 2 and all(
        r.certainty == _Certainty.WITH_UNIT and (len(label) < 3 or re.search(r"\d", label))
        for r, label in zip(readings, labels, strict=True)
    )
    if not are_codes:
        return labels
    groups = groups_in_names(labels, times, [""] * len(labels))
    return groups if not any(groups) or are_clear(groups, times) else labels


def _ambiguity_in_table(readings: Sequence[_Reading], environments: Sequence[str]) -> str | None:
    if not any(r.unit for r in readings) and (digits := {r.digits for r in readings}):
        if _are_clock_times(digits):
            return "a date or a clock does not say how much time has passed"
        if all(re.fullmatch(r"\d{5,}", text) for text in digits):
            return "so long a number is likely an identifier or a date"
    # A few numbered time points are seldom evenly spaced. Many are, whatever their unit.
    times = sorted({r.time for r in readings})
    are_points = all(r.prefix.startswith("t") and not r.unit for r in readings)
    if are_points and 3 <= len(times) <= 8 and times == list(range(len(times))):
        return "the numbers seem to count the samples"
    days = {day for environment in environments for day in _DAY.findall(environment)}
    if len(days) > 1 and all(r.unit == "h" and 0 <= r.time <= 24 for r in readings):
        return "the other number may be a day, which is part of the time, or a donor"
    are_hours = all(label.isdecimal() and int(label) <= 24 for label in environments)
    if are_hours and len(set(environments)) > 1 and all(r.unit == "d" for r in readings):
        return "the other number may be the hour of that day"
    return None


def _without_serial_numbers(texts: list[str]) -> list[str]:
    """Take out S12, GSM77298 and the like, unless samples share one as they would a strain."""
    serials = [serial for text in texts for serial in _SERIAL.findall(text)]
    if len(set(serials)) < len(serials):
        return texts
    return [_SERIAL.sub("", text).strip("_ ") for text in texts]


def _without_copy_numbers(names: Sequence[str], texts: list[str]) -> tuple[list[str], list[str]]:
    """Undo the 0, 0.1, 0.2, 3, 3.1, 3.2 that pandas and R make of repeated headers."""
    split = [re.fullmatch(r"(.+)\.([1-9][0-9]?)", text) for text in texts]
    present = set(texts)
    copies: dict[str, list[int]] = defaultdict(list)
    stems = []
    for text, found in zip(texts, split, strict=True):
        is_copy = found and (found[1] in present or all(split))
        stems.append((found[1], int(found[2])) if found and is_copy else (text, 0))
        copies[stems[-1][0]].append(stems[-1][1])
    repeated = [sorted(numbers) for numbers in copies.values() if len(numbers) > 1]
    # Ten in a row are tenths of a unit.
    counted = all(n[0] <= 1 and n == list(range(n[0], n[-1] + 1)) and n[-1] < 9 for n in repeated)
    if not counted or len(repeated) < max(2, len(copies) / 2):
        return texts, [""] * len(texts)
    if all(split) and None not in map(as_float, texts):
        _refuse(names, ["the decimals may number replicates"] * len(names))
    return [stem for stem, _ in stems], [str(n + (stem in present)) for stem, n in stems]


def _without_bare_replicates(texts: list[str]) -> tuple[list[str], list[str]]:
    """Take out the part of every name that counts 1, 2, 3, or that ends it with A, B, C."""
    counters = (
        (r"(?<=[ _(-])([0-9]{1,2})\)?$", "1"),
        (r"(?:(?<=[0-9])(?![dhmsw])|(?<=[ _.(-]))([a-z])\)?$", "a"),
        (r"(?:^|(?<=[ _-]))([0-9]{1,2})(?=[ _-])", "1"),
    )
    for pattern, start in counters:
        marks = [re.search(pattern, text, re.IGNORECASE) for text in texts]
        found = [mark for mark in marks if mark]
        if not found or len(found) < len(texts):
            continue
        labels = [mark[1] for mark in found]
        counts = {int(n) if start == "1" else ord(n.casefold()[0]) - ord("a") + 1 for n in labels}
        rest = [f"{m.string[: m.start()]}_{m.string[m.end() :]}".strip("_ (-") for m in found]
        # What is left must hold a time for certain: cdc15_1 is not time 15.
        timed = all(
            any(
                r.certainty > _Certainty.ATTACHED or r.prefix or r.unit or start == "a"
                for r in _readings(text)
            )
            for text in rest
        )
        if not timed or counts != set(range(1, len(counts) + 1)):
            continue
        if len(counts) < len(texts):
            return rest, labels
        # A running number tells nothing, but could be the time if nothing else has a unit.
        if all(any(reading.unit for reading in _readings(text)) for text in rest):
            return _without_bare_replicates(rest)
    return texts, [""] * len(texts)


def _environment(reading: _Reading) -> str:
    parts = (part.strip(_SEPARATORS) for part in (reading.before, reading.after))
    return "_".join(filter(None, parts))


def _ambiguity_in_series(readings: Sequence[_Reading]) -> str | None:
    """Say why one environment's numbers may not be times, or return None if they clearly are."""
    unmarked = all(
        r.certainty <= _Certainty.ALONE and not r.unit and _environment(r) for r in readings
    )
    times = {reading.time for reading in readings}
    # alpha0, alpha7 is a series, and cdc15, cdc28 is not.
    few = 5 if 0 not in times and all(r.certainty == _Certainty.ATTACHED for r in readings) else 2
    if unmarked and (len(times) < few or min(times) >= 100):
        return "the number may be part of a name"
    # Samples are taken at round times or in even steps, as animals and genes are not numbered.
    steps = [later - earlier for earlier, later in pairwise(sorted(times))]
    is_even = not any(time % 5 for time in times) or 2 * len(set(steps)) <= len(steps)
    is_bare = all(not (r.unit or r.prefix) for r in readings)
    is_code = (unmarked and few == 5) or (is_bare and len(times) > 2 and min(times) >= 100)
    if (is_code and not is_even) or (unmarked and _environment(readings[0]) in SUBJECT):
        return "the number may be an identifier"
    return _ambiguity_in_numbering(readings)


def _ambiguity_in_numbering(readings: Sequence[_Reading]) -> str | None:
    times = sorted({reading.time for reading in readings})
    if len(times) < 2 or any(r.unit or not (r.before or r.prefix) for r in readings):
        return None
    starts = times[0] == 1 or (times[0] > 1 and not all(r.prefix for r in readings))
    steps = [later - earlier for earlier, later in pairwise(times)]
    counts = starts and all(time.is_integer() for time in times) and median(steps) == 1
    return "the numbers seem to count the samples" if counts else None
