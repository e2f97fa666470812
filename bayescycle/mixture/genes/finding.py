"""The tests of single genes, in sentences."""

import pandas as pd

from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count, quote
from bayescycle.mixture.genes.hypotheses import TESTS


def findings(calls: pd.DataFrame, groups: pd.DataFrame, fdr: float, data: TimeCourse) -> list[str]:
    """Put the `calls` and `groups` of a `GeneAnalysis` of `data` into words."""
    overall = calls.drop_duplicates("test").query("tested > 0").set_index("test")
    if overall.empty:
        return [
            "Single genes could not be tested: the design has too few distinct replicates, or too "
            "few times, to measure their noise. They have effects, but no p-values."
        ]
    genes = int((data.status == "ok").sum())
    called, parts = overall["called"], []
    if "time" in called:
        parts.append(_that(called["time"], "respond", "over time"))
    if "environment" in called:
        first, second = overall.loc["environment", ["environment", "other_environment"]]
        which = f"{quote(first)} and {quote(second)}" if first else "the environments"
        parts.append(_that(called["environment"], "differ", f"between {which}"))
    if "interaction" in called:
        parts.append(_that(called["interaction"], "differ", "by more than a constant"))
    sentences = [
        f"Of {count(genes, 'gene')}, at a false discovery rate of {fdr:g}: {'; '.join(parts)}."
    ]
    if terms := [f"{quote(t)} {number:,}" for t, number in called.items() if t not in TESTS]:
        sentences.append(f"Genes with an effect of each factor or interaction: {', '.join(terms)}.")
    if len(groups):
        best = groups.iloc[0]
        when = f"{best['diverges']:g}"
        when = f"{when} {data.time_unit}" if data.time_unit else f"time {when}"
        size = abs(best["effect"])
        # Values that came as logarithms may have any base.
        amount = f"{size:.2g}" if data.transform == "none" else f"{2**size:.3g}-fold"
        sentences.append(
            f"The genes that differ form {count(len(groups), 'group')}. The strongest has "
            f"{count(best['genes'], 'gene')} ({best['examples']}), whose mean in "
            f"{quote(best['other_environment'])} is up to {amount} "
            f"{'higher' if best['effect'] > 0 else 'lower'} than in {quote(best['environment'])}, "
            f"and first diverges at {when}."
        )
    return sentences


def _that(number: int, verb: str, rest: str) -> str:
    if not number:
        return f"none was found to {verb} {rest}"
    return f"{number:,} {verb}{'s' * int(number == 1)} {rest}"
