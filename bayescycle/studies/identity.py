"""A digest of everything that a trial's results depend on, the same in every process.

A pickle will not do: it names a function without its code, or else holds file names and line
numbers, which change with every restart of a notebook.
"""

import dataclasses
import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.errors import InputError

_PACKAGE = Path(__file__).parents[1]
_NUMERICAL = ("numpy", "scipy", "pandas", "pymc", "pytensor", "numba", "nutpie")


@cache
def library_digest() -> str:
    """Return a digest of this package's source, and of the versions of what it computes with."""
    sources = [path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))]
    return digest([sources, [version(name) for name in _NUMERICAL]])


def digest(thing: Any, within: tuple[Any, ...] = ()) -> str:
    """Return a digest of a value, following the user's functions into whatever they refer to."""
    if thing is None or isinstance(thing, str | bytes | int | float | complex):
        text = repr(thing)
    elif cycles := [depth for depth, outer in enumerate(within) if outer is thing]:
        text = f"cycle {cycles}"
    else:
        parts = [digest(part, (*within, thing)) for part in _parts(thing)]
        text = type(thing).__name__ + "".join(sorted(parts) if _is_set(thing) else parts)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _is_set(thing: Any) -> bool:
    return isinstance(thing, set | frozenset)


def _parts(thing: Any) -> Any:
    match thing:
        case type() | FunctionType() if _is_library_module(_defining_module(thing)):
            # A library's decorator may wrap a function of the user's.
            return (
                sys.modules[_defining_module(thing)],
                thing.__qualname__,
                vars(thing).get("__wrapped__"),
            )
        case FunctionType():
            defaults = thing.__defaults__, thing.__kwdefaults__
            return thing.__code__, defaults, _closure(thing), dict(_globals(thing))
        case type():
            members = {n: m for n, m in vars(thing).items() if _is_user_defined(n, m)}
            return thing.__qualname__, thing.__bases__, members
        case CodeType():
            return thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames
        case ModuleType() if _is_library_module(thing.__name__):
            top = sys.modules[thing.__name__.partition(".")[0]]
            return thing.__name__, str(vars(top).get("__version__"))
        case ModuleType():
            file = vars(thing).get("__file__")
            return thing.__name__, file and Path(file).read_bytes()
        case staticmethod() | classmethod():
            return [thing.__func__]
        case property():
            return [thing.fget]
        case cached_property():
            return [thing.func]
        case np.ndarray():
            values = thing.tolist() if thing.dtype.hasobject else thing.tobytes()
            return str(thing.dtype), thing.shape, values
        case pd.DataFrame():
            return list(thing.items())
        case pd.Series():
            return thing.name, thing.index.to_numpy(), thing.to_numpy()
        case Mapping():
            return thing.items()
        case list() | tuple() | set() | frozenset():
            return thing
        case _ if dataclasses.is_dataclass(thing):
            # Only the fields count, so that cached properties do not change the digest.
            return type(thing), [getattr(thing, f.name) for f in dataclasses.fields(thing)]
        case _ if hasattr(thing, "__wrapped__"):
            return [thing.__wrapped__]
    return _pickled(thing)


def _pickled(thing: Any) -> list[Any]:
    try:
        recipe = thing.__name__ if isinstance(thing, np.ufunc) else thing.__reduce_ex__(4)
    except TypeError:
        raise InputError(
            f"A checkpoint cannot tell whether the trial's {type(thing).__name__} has changed. "
            "Create it inside the trial, or run without a checkpoint."
        ) from None
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _defining_module(thing: Any) -> str:
    """Return the module that defines `thing`. `functools.wraps` overwrites `__module__`."""
    scope = thing.__globals__ if isinstance(thing, FunctionType) else {}
    return scope.get("__name__", thing.__module__)


def _is_library_module(name: str) -> bool:
    """Whether a module is a library's, which its version identifies, or else the user's own."""
    if name not in sys.modules:
        return False
    file = vars(sys.modules[name]).get("__file__")
    if name == "__main__" or not file:
        return name.partition(".")[0] in sys.stdlib_module_names
    return _in_library(Path(file))


def _in_library(file: Path) -> bool:
    homes = _PACKAGE, Path(sysconfig.get_path("stdlib"))
    return "site-packages" in file.parts or any(map(file.is_relative_to, homes))


def _is_user_defined(name: str, member: Any) -> bool:
    """Whether a class's member is the author's, and not Python's bookkeeping."""
    if name.startswith("__") or name == "_abc_impl":
        # Python keeps a class's annotations in a function, which refers to all its internals.
        return isinstance(member, FunctionType) and member.__name__ != "__annotate__"
    return not type(member).__name__.endswith("_descriptor")


def _closure(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def _globals(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Yield the globals that a function uses, and what it uses from the user's modules."""
    steps = [step for step in _instructions(function.__code__) if step.opcode in dis.hasname]
    names = [step.argval for step in steps]
    loaded = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    for name in sorted(loaded & function.__globals__.keys()):
        value = function.__globals__[name]
        yield name, value
        if isinstance(value, ModuleType) and not _is_library_module(value.__name__):
            yield from ((f"{name}.{n}", vars(value)[n]) for n in names if n in vars(value))
    for name in sorted({step.argval for step in steps if step.opname == "IMPORT_NAME"}):
        # Found without importing, so that the digest is the same before the trial runs and after.
        spec = find_spec(name.partition(".")[0]) if name else None
        if spec and spec.has_location and not _in_library(Path(str(spec.origin))):
            file = Path(str(spec.origin))
            files = sorted(file.parent.rglob("*.py")) if spec.submodule_search_locations else [file]
            yield f"import {name}", [path.read_bytes() for path in files]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
