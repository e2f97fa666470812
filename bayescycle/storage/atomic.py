"""Writing a file so that readers see the old one or the new one, never a part."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayescycle.errors import InputError


@contextmanager
def atomic_file(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block finishes."""
    # Resolved, so that a symbolic link keeps pointing at the result.
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Give the name of a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".bayescycle-{secrets.token_hex(4)}{target.suffix}")
    try:
        yield draft
        flush_to_disk(draft)
        draft.replace(target)
    except OSError as error:
        # A failed write names no file, and the draft's name would mean nothing to the user.
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        # On a read-only disk even removing a file that is not there fails.
        with suppress(OSError):
            draft.unlink()


def flush_to_disk(path: Path) -> None:
    """Wait until a file is stored. Network disks may report only now that they are full."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
