"""The choices that settle an ambiguous file. `bayescycle.read` documents each of them."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayescycle.errors import InputError

TRANSFORMS = ("auto", "none", "log2", "counts", "ct")
JOINS = ("replicates", "environments")
DECIMALS = (".", ",")
_LISTS = ("times", "sheets", "environments", "environment_columns", "adjust", "ignore", "missing")


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse a value that is not one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}. Use one of {', '.join(map(repr, choices))}.")


@dataclass(frozen=True)
class Options:
    """How to read. None means that the file decides."""

    times: Sequence[float | str] | None = None
    time_unit: str | None = None
    sheets: Sequence[str] | None = None
    join: str | None = None
    environments: Sequence[str] | None = None
    gene_column: str | None = None
    sample_column: str | None = None
    time_column: str | None = None
    environment_columns: Sequence[str] | None = None
    replicate_column: str | None = None
    value_column: str | None = None
    adjust: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    layer: str | None = None

    def __post_init__(self) -> None:
        for name in _LISTS:
            if (value := getattr(self, name)) is not None:
                items = [value] if isinstance(value, str) else value
                items = tuple(map(str, items))
                is_none = name in ("environment_columns", "adjust") and items == ("none",)
                object.__setattr__(self, name, () if is_none else items)
        for name, choices in (("join", JOINS), ("decimal", DECIMALS)):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        if self.separator is not None and len(self.separator.encode()) != 1:
            raise InputError(f"separator is {self.separator!r}. Give one character, such as ';'.")
