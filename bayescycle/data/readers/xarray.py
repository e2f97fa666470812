"""Labelled arrays, whose dimensions and coordinates give the design."""

from typing import Any

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.frames import read_matrix
from bayescycle.data.readers.table import Source
from bayescycle.data.wording import listing
from bayescycle.errors import InputError


def read_xarray(array: Any, options: Options) -> Source:
    """Read a DataArray, or one variable of a Dataset."""
    source = "the array"
    if hasattr(array, "data_vars"):
        names = list(array.data_vars)
        name = options.layer or (names[0] if len(names) == 1 else None)
        if name not in names:
            raise InputError(f"The dataset holds {listing(names)}. Choose one with layer=.")
        array = array[name]
    genes = [d for d in array.dims if d == options.gene_column or str(d) in words.GENE]
    if not genes or array.ndim < 2:
        raise InputError(
            f"{source} has the dimensions {listing(array.dims)}. It needs one for genes, which "
            "gene_column= can name, and at least one for samples."
        )
    others = [dimension for dimension in array.dims if dimension != genes[0]]
    if unlabelled := [d for d in others if str(d) in words.TIME and d not in array.coords]:
        raise InputError(f"{source} has no coordinate for {listing(unlabelled)}. Assign the times.")
    design = array.isel({genes[0]: 0}, drop=True).to_dataframe(name="", dim_order=others)
    design = design.drop(columns="")
    if len(others) > 1 or str(others[0]) in words.TIME:
        design = design.reset_index(drop=set(design.index.names) <= set(design.columns))
    values = array.transpose(genes[0], *others).to_numpy().reshape(array.sizes[genes[0]], -1)
    return read_matrix(source, values, array[genes[0]].to_numpy(), design)
