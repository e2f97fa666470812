"""What mean curves and covariances share: a name in text, and checks on their options."""

import inspect
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, fields
from importlib import import_module
from numbers import Integral, Real
from pkgutil import iter_modules
from typing import Any, ClassVar, Self

from bayescycle.errors import InputError


@dataclass(frozen=True)
class Family:
    """A frozen dataclass that can be written as text, such as ``legendre:3`` or ``arma:1,1``.

    The text is the class name in lower case, then the fields in order. A field that is a family
    with fields of its own, or a sequence, goes in parentheses: ``per-environment:(arma:1,1)``.
    """

    _package: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # `dataclass` would write a hash of its own, whose error names neither family nor field.
        if vars(cls).get("__hash__") is None:
            cls.__hash__ = Family.__hash__  # type: ignore[method-assign]

    def __hash__(self) -> int:
        hashes = []
        for field in fields(self):
            if field.compare if field.hash is None else field.hash:
                value = getattr(self, field.name)
                try:
                    hashes.append(hash(value))
                except TypeError:
                    raise InputError(
                        f"{type(self).__name__} got {field.name}={value!r}, which is not hashable. "
                        "Give a number, text or a tuple, not a list, a dict or an array."
                    ) from None
        return hash(tuple(hashes))

    @classmethod
    def text_name(cls) -> str:
        """Return the name that stands for this class in text."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", cls.__name__).lower()

    @classmethod
    def known(cls) -> dict[str, type[Self]]:
        """Return every family of this kind by name: the built-in ones, and those defined since."""
        for module in iter_modules(import_module(cls._package).__path__):
            import_module(f"{cls._package}.{module.name}")
        found = [cls]
        for family in found:
            found.extend(family.__subclasses__())
        public = [f for f in found if not (inspect.isabstract(f) or f.__name__.startswith("_"))]
        return {family.text_name(): family for family in public}

    @classmethod
    def parse(cls, text: str) -> Self:
        """Return the family that `text` names, such as ``"legendre:3,log"``."""
        name, _, options = text.strip().partition(":")
        known = cls.known()
        family = {_normal_name(key): value for key, value in known.items()}.get(_normal_name(name))
        if family is None:
            raise InputError(
                f"{text!r} is not a {cls.__name__.lower()} family. "
                f"Choose from: {', '.join(sorted(known))}."
            )
        values = [cls._option(option) for option in _split(options)]
        try:
            inspect.signature(family).bind(*values)
        except TypeError:
            form = ",".join(field.name.upper() for field in fields(family))
            usage = f"{family.text_name()}:{form}".rstrip(":")
            raise InputError(f"{text!r} has the wrong options. Write it as {usage}.") from None
        return family(*values)

    @classmethod
    def _option(cls, text: str) -> Any:
        for number in (int, float):
            with suppress(ValueError):
                return number(text)
        inner = text.removeprefix("(").removesuffix(")")
        if _normal_name(inner.partition(":")[0]) in map(_normal_name, cls.known()):
            return cls.parse(inner)
        if inner != text:
            return tuple(cls._option(part) for part in _split(inner))
        return None if text == "auto" else text

    def __str__(self) -> str:
        given = list(fields(self))
        # Omit the last options while they are at their defaults, but always show a number.
        while given and not isinstance(value := getattr(self, given[-1].name), Real):
            if value != given[-1].default:
                break
            given.pop()
        options = ",".join(_option_text(getattr(self, field.name)) for field in given)
        return f"{self.text_name()}:{options}".rstrip(":")

    def _check(self, name: str, valid: bool, wanted: str) -> None:
        if not valid:
            raise InputError(
                f"{type(self).__name__} got {name}={getattr(self, name)!r}; give {wanted}."
            )

    def _check_whole(self, name: str, least: int) -> None:
        value = getattr(self, name)
        valid = isinstance(value, Integral) and int(value) >= least
        self._check(name, valid, f"a whole number, {least} or more")

    def _check_positive_or_none(self, name: str) -> None:
        value = getattr(self, name)
        valid = value is None or (isinstance(value, Real) and 0 < float(value) < float("inf"))
        self._check(name, valid, "a positive number, or leave it out")

    def _check_choice(self, name: str, choices: Collection[str]) -> None:
        self._check(name, getattr(self, name) in list(choices), f"one of {', '.join(choices)}")


def _normal_name(name: str) -> str:
    return re.sub(r"[-_\s]", "", name).lower()


def _split(options: str) -> list[str]:
    """Split at the commas that are outside all parentheses."""
    parts: list[str] = []
    for piece in options.split(",") if options.strip() else []:
        if parts and parts[-1].count("(") > parts[-1].count(")"):
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
    return [part.strip() for part in parts]


def _option_text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({','.join(map(_option_text, value))})"
    if isinstance(value, Family):
        return f"({value})" if ":" in str(value) else str(value)
    return "auto" if value is None else str(getattr(value, "__name__", value))
