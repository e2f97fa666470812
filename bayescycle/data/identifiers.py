"""Finding genes by their identifiers or their common names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

_ENSEMBL = re.compile(r"(ENS[A-Z]*\d{6,})\.\d+")


def unversioned(identifier: str) -> str:
    """An Ensembl identifier without its version. Any other text stays whole."""
    found = _ENSEMBL.fullmatch(identifier)
    return found[1] if found else identifier


class GeneIndex:
    """The rows that a text stands for: as an identifier, in any version, or else as a name."""

    def __init__(self, genes: Iterable[str], names: Iterable[str] | None = None) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._any_version: dict[str, list[int]] = defaultdict(list)
        self._named: dict[str, list[int]] = defaultdict(list)
        for row, gene in enumerate(genes):
            self._exact[_composed(gene)].append(row)
            if gene.startswith("ENS"):
                self._any_version[unversioned(gene)].append(row)
        for row, name in enumerate(() if names is None else names):
            if name:
                self._named[_composed(name)].append(row)

    def rows(self, text: str) -> list[int]:
        """The rows of a gene; none if it is unknown."""
        text = _composed(text)
        found = self._exact.get(text) or self._any_version.get(unversioned(text))
        return found or self._named.get(text, [])

    def __contains__(self, text: str) -> bool:
        return bool(text and self.rows(text))

    @property
    def spellings(self) -> list[str]:
        """Every identifier and name."""
        return [*self._exact, *self._named]


def _composed(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFC", name)
