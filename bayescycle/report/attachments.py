"""The tables and lists that a page carries within itself, so that it can be sent alone."""

import base64
import gzip
from collections.abc import Iterable
from pathlib import Path

# A table of every gene is larger than this. The page's own table of genes stands in for it.
_LARGEST_FILE = 2_000_000
_MOST_BYTES = 1_200_000


def attach(folder: Path, names: Iterable[str]) -> dict[str, str]:
    """Return as many of the files as fit, the smallest first, gzipped and in base 64."""
    sizes = {name: (folder / name).stat().st_size for name in names}
    attached, room = {}, _MOST_BYTES
    for name in sorted(sizes, key=lambda name: (sizes[name], name)):
        if sizes[name] > _LARGEST_FILE:
            break
        packed = base64.b64encode(gzip.compress((folder / name).read_bytes(), 6, mtime=0)).decode()
        if len(packed) <= room:
            attached[name], room = packed, room - len(packed)
    return attached
