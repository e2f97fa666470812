"""A loop that Numba compiles, as an operation in a PyTensor graph."""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

type Arrays = tuple[np.ndarray, ...]


class KernelOp(Op):
    """A subclass names its `kernel`, and the `ranks` of the arrays that the kernel returns."""

    __props__ = ()
    kernel: Callable[..., Arrays]
    ranks: tuple[int, ...]

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(value) for value in inputs]
        outputs = [pt.tensor(dtype="float64", shape=shape) for shape in self.shapes(*tensors)]
        return Apply(self, tensors, outputs)

    def shapes(self, *inputs: Any) -> list[tuple[int | None, ...]]:
        """Return what is known of the outputs' shapes before any data are seen."""
        return [(None,) * rank for rank in self.ranks]

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        for storage, value in zip(output_storage, self.kernel(*inputs), strict=True):
            storage[0] = value


@register_funcify_default_op_cache_key(KernelOp)
def _compiled(op: KernelOp, **_: Any) -> tuple[Any, int]:
    kernel = op.kernel

    def call(*inputs: np.ndarray) -> Arrays:
        return kernel(*inputs)

    # PyTensor's disk cache cannot see inside a kernel, and would outlive a change to one.
    sources = sorted(Path(inspect.getfile(type(op))).parent.glob("*.py"))
    return numba.njit(call), zlib.crc32(b"".join(path.read_bytes() for path in sources))
