"""Which genes respond, which differ between environments, and how."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from bayescycle.annotation.names import with_name_column
from bayescycle.data.timecourse import TimeCourse, checked_data
from bayescycle.data.wording import Caution, listing, quote
from bayescycle.errors import InputError
from bayescycle.inference.fdr import benjamini_hochberg, check_fdr
from bayescycle.linear import quality
from bayescycle.linear.model import LinearFit, fit_genes
from bayescycle.linear.terms import Adjustment
from bayescycle.mixture.genes import groups, rules
from bayescycle.mixture.genes.curves import GeneCurves
from bayescycle.mixture.genes.finding import findings
from bayescycle.mixture.genes.hypotheses import Difference, Hypothesis, hypotheses
from bayescycle.mixture.genes.shrinkage import Shrunken, mean_squares, shrink, typical_error
from bayescycle.plots import differences as figures
from bayescycle.plots.style import SomeAxes

_EXAMPLES = 5


@dataclass(frozen=True, eq=False, repr=False)
class GeneAnalysis:
    """The result of `find_differences`.

    Attributes
    ----------
    data : TimeCourse
        As analysed: without failed libraries, and with the reference first.
    curves : GeneCurves
    sample_quality : DataFrame
        Each sample's `depth`, `size_factor`, `weight` and `status`.
    fdr : float
        The false discovery rate of `genes` and of the groups.
    """

    data: TimeCourse
    curves: GeneCurves
    sample_quality: pd.DataFrame
    fdr: float
    _results: dict[Hypothesis, dict[str, np.ndarray]]
    _differences: dict[str, tuple[np.ndarray, Shrunken]]

    @cached_property
    def tests(self) -> pd.DataFrame:
        """A row for each usable gene and test: see `gene_tests`."""
        names = pd.Series(self.data.genes[self._usable], dtype=str)
        rows = np.arange(len(names) * len(self._results))
        table = {"gene": names.array.take(rows % len(names))}
        for label in ("test", "environment", "other_environment"):
            texts = pd.array([getattr(each, label) or None for each in self._results], dtype="str")
            table[label] = texts.take(rows // len(names))
        for column in next(iter(self._results.values())):
            table[column] = np.concatenate([result[column] for result in self._results.values()])
        return with_name_column(pd.DataFrame(table), self.data, self._usable)

    @cached_property
    def calls(self) -> pd.DataFrame:
        """A row for each test, with the numbers of genes `tested` and `called`."""
        rows = [
            (
                h.test,
                h.environment,
                h.other_environment,
                np.isfinite(q).sum(),
                (q <= self.fdr).sum(),
            )
            for h, q in ((h, result["q_value"]) for h, result in self._results.items())
        ]
        columns = ["test", "environment", "other_environment", "tested", "called"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def genes(self) -> pd.DataFrame:
        """Every input gene, with `responds`, `differs` and `difference_group`.

        The first two are missing where no test could be made, and the last unless the gene differs.
        """
        table = with_name_column(pd.DataFrame({"gene": self.data.genes}), self.data)
        for column, test in [("responds", "time"), ("differs", "environment")]:
            q_values = self.overall(test)["q_value"]
            table[column] = (q_values <= self.fdr).astype("boolean").mask(q_values.isna())
        numbers = pd.Series(self._groups, self._usable, dtype="Int64")
        return table.assign(difference_group=numbers[numbers > 0])

    def annotate(self, genes: pd.DataFrame) -> pd.DataFrame:
        """Add those three columns to a table with a row for each input gene, such as a fit's."""
        if not np.array_equal(genes["gene"], self.data.genes):
            raise InputError("The table has other genes than were tested. Give one of these data.")
        return genes.assign(**self.genes.drop(columns="gene").set_axis(genes.index))

    def overall(self, test: str) -> pd.DataFrame:
        """Return one test of all environments together, with a row for every input gene."""
        found = (result for hypothesis, result in self._results.items() if hypothesis.test == test)
        nothing = dict.fromkeys(next(iter(self._results.values())), np.nan)
        table = pd.DataFrame(next(found, nothing), self._usable).reindex(
            range(len(self.data.genes))
        )
        return table.assign(gene=self.data.genes, name=self.data.names)

    @cached_property
    def group_curves(self) -> pd.DataFrame:
        """Each group's mean difference from the reference, as `estimate`, at each time.

        `lower` and `upper` enclose its middle 80% of genes, and are no confidence band.
        """
        table = groups.group_curves(self._groups, self._differences)
        table.insert(1, "environment", self.curves.arms.names[0])
        return table

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A row for each group of difference, the strongest first.

        `effect` is its largest mean difference, which `other_environment` shows at `effect_time`.
        `diverges` is the first time at which the group differs clearly.
        """
        ranks = self.overall("environment")["rank"]
        ranked = self.genes.assign(gene=self.data.labels, rank=ranks).sort_values("rank")
        rows = []
        for group, curve in self.group_curves.groupby("group"):
            peak = curve.loc[curve["estimate"].abs().idxmax()]
            names = ranked["gene"][ranked["difference_group"].isin([group])]
            where = peak[["environment", "other_environment", "estimate", "time"]]
            first = curve["time"][curve["diverged"]].min()
            rows.append((group, len(names), *where, first, ", ".join(names[:_EXAMPLES])))
        columns = ["group", "genes", "environment", "other_environment", "effect", "effect_time"]
        return pd.DataFrame(rows, columns=[*columns, "diverges", "examples"])

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the design allowed, in sentences. Those that call for a look are a `Caution`."""
        curves, design = self.curves, self.curves.design
        what = "the environments and times" if len(design.names) > 1 else "the times"
        notes = [
            *curves.arms.notes,
            *Adjustment.of(design).notes(curves.columns[design.cell], what),
        ]
        if curves.coefficients:
            notes.append(
                f"Each gene was given a smooth curve of {curves.coefficients} coefficients, and "
                "what departs from it counts as noise, so a brief response can be missed."
            )
        reference, *others = curves.arms.names
        for name, (times, _) in self._differences.items():
            if len(times) == 1 < len(design.all_times):
                notes.append(
                    Caution(
                        f"Only time {times[0]:g} is shared by {quote(reference)} and "
                        f"{quote(name)}, so they are compared there alone."
                    )
                )
        if apart := [name for name in others if name not in self._differences]:
            text = f"{quote(reference)} shares no time with {listing(apart)}"
            notes.append(Caution(f"{text}, so they cannot be compared."))
        return (*notes, *quality.notes_on_weights(self.sample_quality))

    @property
    def findings(self) -> list[str]:
        """How many genes respond and differ, in sentences."""
        return findings(self.calls, self.groups, self.fdr, self.data)

    def plot_groups(self, groups: Sequence[int] | None = None, axes: SomeAxes = None) -> np.ndarray:
        """Draw a panel for each group of difference, and mark where it first diverges."""
        known = list(self.groups["group"])
        if not known:
            raise InputError("No gene differs between the environments, so there are no groups.")
        wanted = known if groups is None else list(np.atleast_1d(groups))
        if not wanted or not set(wanted) <= set(known):
            raise InputError(f"Got groups={groups!r}; give numbers from 1 to {len(known)}.")
        chosen = self.groups[self.groups["group"].isin(wanted)]
        return figures.plot_groups(self.data, chosen, self.group_curves, axes)

    def plot_best(
        self, test: str = "environment", genes: int = 8, axes: SomeAxes = None
    ) -> np.ndarray:
        """Draw the values of the genes that rank first in a test."""
        if test not in (known := dict.fromkeys(self.calls["test"])):
            raise InputError(f"Got test={test!r}; give one of {listing(known, 20)}.")
        rows = self.overall(test)["rank"].nsmallest(genes).index.to_numpy()
        return figures.plot_means(self.data.take(rows), axes)

    def __repr__(self) -> str:
        return "\n".join([*self.findings, *self.notes])

    @cached_property
    def _usable(self) -> np.ndarray:
        return np.flatnonzero(self.data.status == "ok")

    @cached_property
    def _groups(self) -> np.ndarray:
        """Each usable gene's group, or 0."""
        differs = self.overall("environment")["q_value"].to_numpy()[self._usable] <= self.fdr
        numbers = np.zeros(len(differs), int)
        if differs.any() and (curves := [curve for _, curve in self._differences.values()]):
            values, errors = map(np.hstack, zip(*curves, strict=True))
            differs &= np.isfinite(values).any(axis=1)
            numbers[differs] = groups.group_differences(values[differs], errors[differs])
        return numbers


def find_differences(
    data: TimeCourse,
    *,
    adjust: str | Iterable[str] | None = None,
    reference: str | None = None,
    fdr: float = 0.05,
) -> GeneAnalysis:
    """Test which genes respond and differ, and group those that differ.

    Failed libraries are left out, and the other samples are weighted by their quality.

    Parameters
    ----------
    adjust : str or sequence of str, optional
        The columns of the sample sheet to allow for, or "none". By default, those that name a
        batch or a subject.
    reference : str, optional
        The environment that the others are set against. By default, one named like a control, or
        else the first.
    fdr : float
        The false discovery rate at which a gene responds or differs.
    """
    check_fdr(fdr)
    given = checked_data(data).adjusted_for(adjust).with_reference(reference)
    data = quality.without_failed_libraries(given)
    if not (data.status == "ok").any():
        raise InputError(f"No gene can be tested: they have {listing(dict.fromkeys(data.status))}.")
    design = data.sample_table
    curves = GeneCurves.of(design)
    fit, weights = fit_genes(data.usable, curves.columns[design.cell], tolerance=rules.NOISY_SAMPLE)
    asked = hypotheses(curves)
    # Several tests share a curve, which is shrunk only once.
    effects = cache(lambda difference: shrink(fit, difference.rows))
    if np.median(fit.within.regression.squares) < 1e-12 * np.nanvar(data.values):
        # Replicates that are copies of one another measure no noise.
        asked = [replace(each, contrasts=each.contrasts[:0]) for each in asked]
    results = {each: _test(fit, effects, each, design.cell) for each in asked}
    pairs = [each for each in asked if each.test == "environment" and each.environment]
    differences = {
        pair.other_environment: (curve.times, effects(curve))
        for pair in pairs
        if len((curve := pair.differences[0]).times)
    }
    samples = quality.sample_quality(given, data, weights.samples)
    return GeneAnalysis(data, curves, samples, fdr, results, differences)


def gene_tests(
    data: TimeCourse, *, adjust: str | Iterable[str] | None = None, reference: str | None = None
) -> pd.DataFrame:
    """Test each gene, with the arguments of `find_differences`.

    Returns
    -------
    DataFrame
        `test` is "time" (the gene responds), "environment" (its curves differ), "interaction" (by
        more than a constant), or a term of a factorial design. `effect` is the largest shrunken
        difference, `other_environment` less `environment`, and `effect_time` is when it occurs.
        `statistic` is a moderated F, with its `p_value` and `q_value`. `rank` 1 is the best.
    """
    return find_differences(data, adjust=adjust, reference=reference).tests


def _test(
    fit: LinearFit,
    effects: Callable[[Difference], Shrunken],
    hypothesis: Hypothesis,
    cell: np.ndarray,
) -> dict[str, np.ndarray]:
    """The columns of one test. Genes rank by their shrunken size over the root of its error."""
    genes = len(fit.within.df)
    statistic = p_value = effect = when = score = np.full(genes, np.nan)
    if len(hypothesis.contrasts):
        null = None if hypothesis.null_columns is None else hypothesis.null_columns[cell]
        statistic, _, p_value = fit.test(hypothesis.contrasts, null)
    if curves := [each for each in hypothesis.differences if each.rows.any()]:
        values, errors = map(np.hstack, zip(*(effects(each) for each in curves), strict=True))
        sizes = np.fmax(np.abs(values), -1)  # A hidden time gets −1.
        peak = sizes.argmax(axis=1)
        effect = values[np.arange(genes), peak]
        when = np.where(np.isnan(effect), np.nan, np.hstack([c.times for c in curves])[peak])
        score = np.sqrt(mean_squares(values) / typical_error(errors))
    rank = np.empty(genes, int)
    rank[np.lexsort([p_value, -score, np.isnan(p_value)])] = np.arange(1, genes + 1)
    return {
        "effect": effect,
        "statistic": statistic,
        "p_value": p_value,
        "q_value": benjamini_hochberg(p_value),
        "rank": rank,
        "effect_time": when,
    }
