"""The nuisance terms of a design: batches, subjects and covariates, from the sample sheet."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from bayescycle.data import vocabulary
from bayescycle.data.design import Design
from bayescycle.data.wording import Caution, listing, option, quote
from bayescycle.errors import InputError
from bayescycle.linear import rules
from bayescycle.linear.regression import indicators, span


@dataclass(frozen=True, eq=False)
class Adjustment:
    """What a model allows for beside the columns that it tests.

    Attributes
    ----------
    terms : dict of str to array
        For each batch or covariate, orthonormal columns (samples, levels − 1) that sum to zero.
    subjects : array of int, shape (samples,), or None
        Who each sample came from, if anyone gave more than one.
    subject_column : str
    unused : tuple of str
        The columns of the sheet that vary, and that nothing was done with.
    """

    samples: int
    terms: dict[str, np.ndarray] = field(default_factory=dict)
    subjects: np.ndarray | None = None
    subject_column: str = ""
    unused: tuple[str, ...] = ()

    @classmethod
    def of(cls, design: Design) -> Self:
        """Read the columns that were asked for, or else those that name a batch or a subject."""
        sheet, roles = design.sheet, design.sheet_roles
        placed = {header for role in roles.keys() - {"replicate"} for header in roles[role]}
        named = [h for h in sheet if h in vocabulary.BATCH or h in vocabulary.SUBJECT]
        chosen = roles.get("adjust", [header for header in named if header not in placed])
        terms, subjects, subject_column = {}, None, ""
        for header in chosen:
            labels = _labels(sheet[header], own_if_blank=header in vocabulary.SUBJECT)
            numbers = None if header in named else _numbers(design, header)
            if not labels.max():
                continue
            if numbers is not None:
                terms[header] = span((numbers - numbers.mean())[:, None] / np.ptp(numbers))
            elif labels.max() + 1 == len(labels):
                continue  # A label for each sample groups nothing.
            elif header in vocabulary.SUBJECT and subjects is None:
                subjects, subject_column = labels, header
            else:
                terms[header] = span(indicators(labels) - indicators(labels).mean(axis=0))
        used = {*chosen, *(header for headers in roles.values() for header in headers)}
        unused = tuple(h for h in sheet if h not in used and len(set(sheet[h])) > 1)
        return cls(len(design), terms, subjects, subject_column, unused)

    @property
    def headers(self) -> list[str]:
        """The columns of the sample sheet that are allowed for."""
        return [*self.terms, *[self.subject_column] * (self.subjects is not None)]

    def beside(self, tested: np.ndarray) -> np.ndarray:
        """Return the nuisance columns to fit beside `tested`, which must hold a level.

        A pattern that both can make is left to the tested columns, since nothing tells the two
        apart. `notes` says so.
        """
        columns = span(np.hstack([np.zeros((self.samples, 0)), *self.terms.values()]))
        _, cosines, turn = np.linalg.svd(span(tested).T @ columns)
        return columns @ turn[np.count_nonzero(cosines > 1 - 1e-8) :].T

    def with_subjects(self, tested: np.ndarray) -> np.ndarray:
        """As `beside`, with the subjects as columns too, for models that cannot absorb them."""
        if self.subjects is None:
            return self.beside(tested)
        levels = indicators(self.subjects)
        terms = self.terms | {self.subject_column: span(levels - levels.mean(axis=0))}
        return Adjustment(self.samples, terms).beside(tested)

    def notes(self, tested: np.ndarray, what: str) -> list[str]:
        """Say what was allowed for, what was not, and what is confounded with `what` is tested.

        `what` names the `tested` columns in a sentence, such as "the time of day".
        """
        names = self.headers
        notes: list[str] = [f"The model allows for {listing(names)}."] if names else []
        patterns = span(tested - tested.mean(axis=0))
        for header, columns in self.terms.items():
            share = np.linalg.svd(patterns.T @ columns, compute_uv=False).max(initial=0) ** 2
            if share > 1 - 1e-8:
                text = (
                    f"{quote(header)} is completely confounded with {what}: nothing in this design "
                    "can tell the two apart, so some of the findings may be its effects."
                )
            elif share > rules.CONFOUNDED:
                text = (
                    f"{quote(header)} follows {what} closely, so the two are partly confounded. "
                    "Allowing for it keeps the findings true, but fewer can be made."
                )
            else:
                continue
            notes.append(Caution(text))
        if self.unused:
            notes.append(
                f"Not used from the sample sheet: {listing(self.unused, 20)}. To allow for a "
                f"column, name it in {option('adjust')}."
            )
        return notes


def _labels(texts: np.ndarray, own_if_blank: bool) -> np.ndarray:
    """Number the categories, whatever their case and spacing. Blanks are one, or each its own."""
    keys = [" ".join(text.casefold().split()) for text in texts]
    if own_if_blank:
        keys = [key or f" {row}" for row, key in enumerate(keys)]
    return np.unique(keys, return_inverse=True)[1]


def _numbers(design: Design, header: str) -> np.ndarray | None:
    """The column as numbers, or None if it is one of categories."""
    texts = design.sheet[header]
    numbers = pd.to_numeric(pd.Series(texts).str.replace(",", "."), errors="coerce").to_numpy(float)
    known = np.isfinite(numbers)
    if known.mean() <= 0.5:
        return None
    if not known.all():
        row = int(known.argmin())
        sample = row + 1 if design.samples is None else quote(design.samples[row])
        raise InputError(
            f"The column {quote(header)} holds numbers, but has {quote(texts[row])} for the sample "
            f"{sample}. Fill it in, or leave that sample out with {option('ignore')}."
        )
    return numbers
