"""The check that an HDF5 file holds its own values."""

from typing import Any

import h5py


def part_stored_elsewhere(file: h5py.File) -> str | None:
    """Return the first part that refers to other data, which could be any file of the reader's."""
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    for name, link in links.items():
        # Only a hard link is safe to open: a soft one may lead through an external one.
        item = file[name] if isinstance(link, h5py.HardLink) else None
        if item is None or (isinstance(item, h5py.Dataset) and (item.is_virtual or item.external)):
            return name
    return None
