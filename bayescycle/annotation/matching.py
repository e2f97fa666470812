"""Finding the genes of a data set that a list from elsewhere speaks of."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from bayescycle.annotation import rules
from bayescycle.data.identifiers import GeneIndex, unversioned
from bayescycle.data.wording import count, listing, option
from bayescycle.errors import InputError


class Matcher:
    """Finds genes by identifier or name, in any Ensembl version and in any case.

    The exact case comes first, since in some species it tells two genes apart.
    """

    def __init__(self, genes: Iterable[str], names: Iterable[str] | None = None) -> None:
        self.genes = list(genes)
        self.names = [""] * len(self.genes) if names is None else list(names)
        self._exact = GeneIndex(self.genes, self.names)
        self._upper = GeneIndex(map(str.upper, self.genes), map(str.upper, self.names))

    def rows(self, text: str) -> list[int]:
        """The rows of a gene; none if it is unknown."""
        return self._exact.rows(text) or self._upper.rows(text.upper()) if text else []

    def count(self, texts: Iterable[str]) -> int:
        """How many distinct texts are known."""
        return sum(bool(self.rows(text)) for text in set(texts))

    def check_overlap(self, listed: Collection[str]) -> None:
        """Refuse the distinct genes of gene sets if next to none of them is known."""
        found = self.count(listed)
        if found > rules.LEAST_MATCHED * min(len(listed), len(set(self.genes))):
            return
        examples = listing([text for text in listed if not self.rows(text)][:3])
        named = listing([name for name in self.names if name][:3])
        raise InputError(
            f"Of the {count(len(listed), 'gene')} in the gene sets, {found:,} match the data. The "
            f"sets have {examples}; the data have {listing(self.genes[:3])}"
            f"{f', named {named}' if named else ''}. Use sets of the same species and kind of "
            f"identifier, or give {option('names')} a table that translates the identifiers."
        )


def match_sets(
    sets: Mapping[str, Sequence[str]], matcher: Matcher
) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """Return a number for each row's gene, a label for each number, and membership (set, number).

    Rows with one identifier are one gene. So are rows with one name, such as a gene's several
    probes, if the sets mostly go by names.
    """
    members = np.fromiter(chain.from_iterable(sets.values()), object)
    spelling, spellings = pd.factorize(members)
    found = [matcher.rows(text) for text in spellings]
    by_identifier = Matcher(matcher.genes).count(spellings) if any(matcher.names) else len(found)
    by_name = 2 * by_identifier < sum(map(bool, found))
    pairs = list(zip(matcher.genes, matcher.names, strict=True))
    keys = np.array([name if by_name and name else unversioned(gene) for gene, name in pairs])
    _, first, numbers = np.unique(keys, return_index=True, return_inverse=True)
    labels = np.array([name or gene for gene, name in pairs], object)[first]

    rows = np.fromiter(chain.from_iterable(found), int)
    spelt = _incidence(list(map(len, sets.values())), spelling, len(spellings))
    meant = _incidence(list(map(len, found)), numbers[rows], len(labels))
    return numbers, labels, (spelt @ meant).astype(bool).astype(np.int32)


def _incidence(lengths: list[int], columns: np.ndarray, width: int) -> sparse.csr_array:
    """The matrix whose successive rows have ones in the next `lengths` of `columns`."""
    entries = np.ones(len(columns), np.int32), columns, np.r_[0, np.cumsum(lengths)]
    return sparse.csr_array(entries, shape=(len(lengths), width))
