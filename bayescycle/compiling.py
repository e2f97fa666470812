"""The decorator of loops that Numba compiles once, and where compiled code is kept on disk.

Numba keeps it beside the source or in the user's home, and PyTensor in the home. In a container
both may be read-only, and on a cluster they may be full. A private temporary folder then stands in.
"""

import atexit
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

# The compiled loops and one posterior of each job take about this many bytes.
_ROOM = 50_000_000


def compiled_with(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return `numba.njit` with these options, and with a cache on disk if there can be one."""

    def decorate(function: Callable[..., Any]) -> Any:
        can_cache = _can_cache(function) or (_move_numba_cache() and _can_cache(function))
        return numba.njit(cache=can_cache, **options)(function)

    return decorate


compiled = compiled_with(nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


def _can_cache(function: Callable[..., Any]) -> bool:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return True
    try:
        folder = numba.njit(cache=True)(function).stats.cache_path
    except RuntimeError:  # Numba found no folder that it may write to.
        return False
    return folder is not None and _has_room(Path(folder))


@cache
def _move_numba_cache() -> bool:
    if folder := _spare_folder():
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "numba")
        numba.config.reload_config()
    return folder is not None


def _find_pytensor_a_folder() -> bool:
    """Return whether PyTensor has a folder: the user's choice, its own, or else one of ours."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    settings = [flags]
    # Where there is no home, `Path.expanduser` raises RuntimeError.
    for name in os.environ.get("PYTENSORRC", "~/.pytensorrc").split(os.pathsep):
        with suppress(OSError, RuntimeError):
            settings.append(Path(name).expanduser().read_text(errors="replace"))
    if any("base_compiledir" in text for text in settings):
        return True
    with suppress(RuntimeError):
        local = os.environ.get("LOCALAPPDATA") if sys.platform == "win32" else None
        if _has_room(Path(local, "PyTensor") if local else Path.home() / ".pytensor"):
            return True
    if folder := _spare_folder():
        ours = f'base_compiledir="{(folder / "pytensor").as_posix()}"'
        os.environ["PYTENSOR_FLAGS"] = f"{flags},{ours}".lstrip(",")
    return folder is not None


@cache
def _has_room(folder: Path) -> bool:
    """Whether a cache can be written in a folder, which need not exist yet."""
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        # A quota shows only when something is written.
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(bytes(4096))
        return shutil.disk_usage(nearest).free > _ROOM
    except OSError:
        return False


@cache
def _spare_folder() -> Path | None:
    """Return a folder that no other user can have written to, since its code will be run.

    If possible it is the same in every run. Otherwise it is new, and ends with this process.
    """
    try:
        temporary = Path(tempfile.gettempdir()).resolve()
        # The working folder is Python's last resort, and no place to leave a cache in.
        if sys.platform != "win32" and temporary != Path.cwd():
            lasting = temporary / f"bayescycle-cache-{os.geteuid()}"
            with suppress(FileExistsError):
                lasting.mkdir(mode=0o700)
            if _is_private(lasting):
                return lasting
        passing = tempfile.mkdtemp(prefix="bayescycle-cache-", dir=temporary)
    except OSError:
        return None
    atexit.register(shutil.rmtree, passing, ignore_errors=True)
    return Path(passing)


def _is_private(folder: Path) -> bool:
    """Whether a folder is closed to other users, and none of them could swap it for another."""
    user, own = os.geteuid(), folder.lstat()
    if not stat.S_ISDIR(own.st_mode) or own.st_uid != user or own.st_mode & 0o077:
        return False
    # In a sticky folder, such as /tmp, users can rename only what they own.
    return all(
        above.st_uid in (0, user) and (above.st_mode & stat.S_ISVTX or not above.st_mode & 0o022)
        for above in map(Path.stat, folder.parents)
    )


# PyTensor reads its settings when it is imported, and every model imports this module before that.
PYTENSOR_HAS_FOLDER = _find_pytensor_a_folder()
