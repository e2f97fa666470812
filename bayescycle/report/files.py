"""Writing results: tables that are safe in a spreadsheet, and a folder that changes as a whole."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock, Timeout

from bayescycle.data.wording import listing
from bayescycle.errors import InputError
from bayescycle.storage.atomic import flush_to_disk

# The names and hashes of the files that the last run wrote: the only ones the next may replace.
MANIFEST = ".bayescycle.json"
_DRAFT = ".bayescycle-draft-"
_LOCK = ".bayescycle.lock"
_FORMULA = r"^\s*[-+=@]|^[\t\r]"
_NUMBER = r"^[-+]?\d*\.?\d+$"
_ROWS_AT_ONCE = 200_000


def file_hash(path: str | Path) -> str:
    """The SHA-256 of a file."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_csv(table: pd.DataFrame | Iterable[pd.DataFrame], path: str | Path) -> None:
    """Write a table, or its successive parts, as UTF-8 without the index.

    Numbers keep all their digits and missing values are empty. Text that a spreadsheet would run
    as a formula gets an apostrophe in front.
    """
    parts = [table] if isinstance(table, pd.DataFrame) else table
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("wb") as file:
        for number, part in enumerate(parts):
            if number == 0:
                names = _safe_text(pa.array(map(str, part.columns), pa.string()))
                file.write(",".join(names.to_pylist()).encode() + b"\n")
            for start in range(0, len(part), _ROWS_AT_ONCE):
                rows = part.iloc[start : start + _ROWS_AT_ONCE]
                lines = pc.binary_join_element_wise(*(_cells(c) for _, c in rows.items()), ",")
                whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
                file.writelines([whole[0].as_buffer(), b"\n"])


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind in "fiu":
        return pa.array(column.array, from_pandas=True).cast(pa.string()).fill_null("")
    codes, labels = pd.factorize(column)
    text = _safe_text(pa.array([*map(str, labels.tolist()), ""], pa.string()))
    return text.take(np.where(codes < 0, len(labels), codes))


def _safe_text(text: pa.Array) -> pa.Array:
    live = pc.and_not(*(pc.match_substring_regex(text, p) for p in (_FORMULA, _NUMBER)))
    text = pc.if_else(live, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    # Some spreadsheets split at semicolons and tabs too, so a formula could start a new cell.
    return pc.if_else(pc.match_substring_regex(text, '[,;"\t\r\n]'), quoted, text)


@contextmanager
def output_folder(path: str | Path, expected: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the last run's in `path` if the block finishes.

    Files that no run wrote, or that were edited since, are never replaced or removed: if one is
    in the way, nothing changes. For the names in `expected`, that is checked before the block too.
    A folder that another run is using is refused.
    """
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    with _locked(folder):
        # No other run holds the lock, so any draft is that of a run that was killed.
        for abandoned in list(folder.glob(f"{_DRAFT}*")):
            _discard(abandoned, folder)
        _check_free(folder, expected)
        # Not `mkdtemp`: on Windows, files keep its owner-only permissions when they are moved out.
        work = folder / f"{_DRAFT}{secrets.token_hex(4)}"
        try:
            (work / "new").mkdir(parents=True)
            yield work / "new"
            _publish(work, folder)
        finally:
            _discard(work, folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Create the folder and keep other runs out of it. A new folder that stays empty is removed."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it to end, or give --out another folder."
        ) from None
    try:
        yield
    finally:
        # Removed while it is held, since after the release it could be the next run's lock.
        with suppress(OSError):
            (folder / _LOCK).unlink()
        lock.release()
        if is_new:
            with suppress(OSError):
                folder.rmdir()


def _check_free(folder: Path, names: Iterable[str]) -> dict[str, list[str]]:
    """Return the hashes of the last run's files that are still there.

    Raise an error if one of them was edited, or if another file is in the way of `names`.
    """
    ours = _read_manifest(folder / MANIFEST, folder)
    edited = [name for name, hashes in ours.items() if file_hash(folder / name) not in hashes]
    if edited:
        raise InputError(
            f"{folder} holds results that were edited after they were written: {listing(edited)}. "
            "Rename or remove them, or give --out another folder."
        )
    foreign = [
        name
        for name in names
        if (name not in ours and (folder / name).exists(follow_symlinks=False))
        or any((folder / parent).is_file() for parent in Path(name).parents)
    ]
    if foreign:
        raise InputError(
            f"{folder} holds files that bayescycle did not write, under names that it needs: "
            f"{listing(foreign)}. Move them, or give --out another folder."
        )
    return ours


def _read_manifest(manifest: Path, folder: Path) -> dict[str, list[str]]:
    """Return those entries of a manifest that are files in the folder."""
    if not manifest.exists():
        return {}
    try:
        return {
            name: list(hashes)
            for name, hashes in json.loads(manifest.read_bytes()).items()
            if (folder / name).is_file() and _is_inside(folder / name, folder)
        }
    except ValueError, AttributeError, TypeError:
        raise InputError(
            f"{manifest} is damaged, so earlier results cannot be told from your own files. "
            "Give --out another folder."
        ) from None


def _is_inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _files_in(folder: Path) -> list[str]:
    return [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]


def _publish(work: Path, folder: Path) -> None:
    """Move the last run's files to work/old, and those of work/new to their place.

    All that needs room on the disk is done before the first move. The last move, of the manifest,
    makes the change final: until then `_discard` can undo it.
    """
    new = {name: [file_hash(work / "new" / name)] for name in _files_in(work / "new")}
    old = _check_free(folder, new)
    (work / MANIFEST).write_text(json.dumps(new, indent=1, sort_keys=True))
    for path in [work / MANIFEST, *(work / "new" / name for name in new)]:
        flush_to_disk(path)
    moves = [(folder / name, work / "old" / name) for name in old]
    moves += [(work / "new" / name, folder / name) for name in new]
    # This folder marks the manifest as whole, and the moves as begun.
    (work / "old").mkdir()
    for _, target in moves:
        target.parent.mkdir(parents=True, exist_ok=True)
    for source, target in moves:
        source.rename(target)
    (work / MANIFEST).replace(folder / MANIFEST)
    _remove_empty_parents(folder, old)


def _discard(work: Path, folder: Path) -> None:
    """Remove a draft, after undoing its moves if they were begun and not finished."""
    old, new = work / "old", work / "new"
    if old.is_dir() and (work / MANIFEST).is_file():
        for name, hashes in _read_manifest(work / MANIFEST, folder).items():
            if not (new / name).exists() and file_hash(folder / name) in hashes:
                _move_back(folder / name, new / name, folder)
        for name in _files_in(old):
            _move_back(old / name, folder / name, folder)
        (work / MANIFEST).unlink()
        _remove_empty_parents(folder, _files_in(new))
    shutil.rmtree(work, ignore_errors=True)


def _move_back(source: Path, target: Path, folder: Path) -> None:
    """Move a file, but never over another, and never through a link that leaves the folder."""
    if _is_inside(source, folder) and _is_inside(target, folder) and not os.path.lexists(target):
        source.rename(target)


def _remove_empty_parents(folder: Path, names: Iterable[str]) -> None:
    for emptied in sorted({p for name in names for p in Path(name).parents[:-1]}, reverse=True):
        if _is_inside(folder / emptied, folder):
            with suppress(OSError):
                (folder / emptied).rmdir()
