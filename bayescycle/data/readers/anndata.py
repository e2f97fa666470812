"""AnnData objects and .h5ad files, whose `obs` is the sample sheet."""

from pathlib import Path
from typing import Any

from bayescycle.data import limits
from bayescycle.data.options import Options
from bayescycle.data.readers.frames import read_matrix
from bayescycle.data.readers.table import Source
from bayescycle.data.wording import listing, option, quote
from bayescycle.errors import InputError


def read_h5ad(path: Path, options: Options) -> Source:
    """Read one matrix of an .h5ad file, having checked its size first."""
    try:
        import anndata
    except ImportError:
        raise InputError(f"To read {path}, install bayescycle[anndata].") from None
    import h5py

    from bayescycle.data.readers.hdf5 import part_stored_elsewhere

    path.stat()
    try:
        with h5py.File(path) as file:
            if name := part_stored_elsewhere(file):
                raise InputError(
                    f"{path}: its part {quote(name)} refers to data that are stored elsewhere. If "
                    "you trust it, open it with anndata and write it again."
                )
            matrix = file["X" if options.layer is None else f"layers/{options.layer}"]
            samples, genes = matrix.attrs.get("shape", getattr(matrix, "shape", None))
            limits.check_shape(str(path), int(genes), int(samples))
            parts: list[Any] = [*map(anndata.io.read_elem, (matrix, file["obs"], file["var"]))]
    except (OSError, KeyError) as error:
        raise InputError(f"{path} is damaged, or lacks the matrix asked for ({error}).") from None
    values, obs, var = parts
    return read_matrix(str(path), values.T, var, obs)


def read_anndata(source: str, data: Any, options: Options) -> Source:
    """Read X, or the layer that the options name."""
    if options.layer is not None and options.layer not in data.layers:
        raise InputError(f"{source} has no layer {options.layer!r}, only {listing(data.layers)}.")
    values = data.X if options.layer is None else data.layers[options.layer]
    if values is None:
        raise InputError(f"{source} has no X. Choose a layer with {option('layer')}.")
    limits.check_shape(source, data.n_vars, data.n_obs)
    # The matrix of a backed AnnData is still in its file.
    values = values if hasattr(values, "T") else values[:]
    return read_matrix(source, values.T, data.var, data.obs)
