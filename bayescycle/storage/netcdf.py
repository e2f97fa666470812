"""The saved file: netCDF, with a record's arrays as variables and the rest as JSON attributes."""

import io
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import h5netcdf
import h5py

from bayescycle import __version__
from bayescycle.data.readers.hdf5 import part_stored_elsewhere
from bayescycle.data.wording import quote
from bayescycle.errors import InputError
from bayescycle.storage.atomic import atomic_file
from bayescycle.storage.format_1 import read_format_1
from bayescycle.storage.reading import Reader
from bayescycle.storage.record import Record
from bayescycle.storage.timecourse import join_time_course, split_time_course
from bayescycle.storage.writing import Writer

FORMAT_VERSION = 2
_PARTS = ("specification", "data", "estimates", "details", "idata")
# HDF5 ignores what follows its own data. A checksum there is checked before HDF5 reads anything,
# since damage can make it return wrong values or never return.
_SEAL = b"bayescycle crc32"
_BLOCK = 2**24


def write(record: Record, path: str | Path) -> None:
    """Write a record. Readers see the earlier file or the whole new one, never a part."""
    parts = vars(record) | {"data": split_time_course(record.data)}
    # HDF5 crashes the process when a write fails, as on a full disk, so it writes only to memory.
    image = io.BytesIO()
    with h5netcdf.File(image, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["bayescycle_version"] = __version__
        file.attrs["kind"] = record.kind
        writer = Writer(file)
        for name in _PARTS:
            file.attrs[name] = json.dumps(writer.describe(parts[name], f"/{name}"))
    seal = _SEAL + _checksum(image, image.seek(0, os.SEEK_END))
    with atomic_file(path) as draft, draft.open("wb") as stream:
        stream.writelines([image.getbuffer(), seal])


def read(path: str | Path, families: Iterable[Any] = ()) -> Record:
    """Return the record in a file of any released format. `families` are the user's own."""
    with Path(path).open("rb") as stream, reporting_damage(path):
        sealed = _is_sealed(stream)
        with h5py.File(stream, "r") as file:
            _check_format(file.attrs, sealed)
            _check_self_contained(file)
            if file.attrs["format_version"].item() == 1:
                return read_format_1(file, json.loads(file.attrs["description"]), families)
            reader = Reader(file, families)
            parts = {name: reader.rebuild(json.loads(file.attrs[name])) for name in _PARTS}
            parts["data"] = join_time_course(parts["data"])
            return Record(file.attrs["kind"], **parts)


@contextmanager
def reporting_damage(path: str | Path) -> Iterator[None]:
    """Turn whatever goes wrong in loading a file into one message that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot load {path}: {error}") from None
    except MemoryError:
        raise
    # A foreign file can fail in nearly any way, in HDF5, JSON or a class's own checks.
    except Exception as error:
        raise InputError(
            f"Cannot load {path}: it is damaged or is not a saved result ({error}). "
            "Restore it from a copy, or run the analysis again."
        ) from error


def _checksum(stream: BinaryIO, size: int) -> bytes:
    """The CRC-32 of a file's first `size` bytes, which leaves the stream after them."""
    stream.seek(0)
    total = 0
    for start in range(0, size, _BLOCK):
        total = zlib.crc32(stream.read(min(_BLOCK, size - start)), total)
    return total.to_bytes(4)


def _is_sealed(stream: BinaryIO) -> bool:
    """Whether the file ends with a checksum. One that does not match is an error."""
    size = stream.seek(max(0, stream.seek(0, os.SEEK_END) - len(_SEAL) - 4))
    ending = stream.read()
    if ending.startswith(_SEAL) and ending != _SEAL + _checksum(stream, size):
        raise ValueError("its checksum does not match")
    return ending.startswith(_SEAL)


def _check_self_contained(file: h5py.File) -> None:
    if name := part_stored_elsewhere(file):
        raise InputError(
            f"its part {quote(name)} refers to data that are stored elsewhere, which a saved "
            "result never does. Do not trust this file."
        )


def _check_format(attributes: h5py.AttributeManager, sealed: bool) -> None:
    if "bayescycle_version" not in attributes:
        raise InputError("it was not saved by bayescycle. To read expression data, use `read`.")
    version = attributes["format_version"].item()
    if version > FORMAT_VERSION:
        raise InputError(
            f"it has format {version}, and bayescycle {__version__} reads up to format "
            f"{FORMAT_VERSION}. Upgrade bayescycle."
        )
    if not sealed:
        raise ValueError("another program has changed it")
