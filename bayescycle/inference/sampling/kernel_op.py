"""A loop that Numba compiles, as an operation in a PyTensor graph."""

import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from numba.extending import is_jitted
from pytensor.gradient import DisconnectedType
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


class DifferentiableOp(KernelOp):
    """A kernel with a gradient. A subclass also gives `dependence` and `gradients`.

    Attributes
    ----------
    dependence : tuple of tuples of int
        For each of the first inputs, the outputs to differentiate in it. Later inputs are data, and
        other outputs only carry what `gradients` reuses.
    """

    dependence: tuple[tuple[int, ...], ...]

    def gradients(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        """Return the gradient in each input of `dependence`, given that in each output."""
        raise NotImplementedError

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        data = [()] * (len(node.inputs) - len(self.dependence))
        return [[k in own for k in range(len(node.outputs))] for own in (*self.dependence, *data)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        cotangents = [
            output.zeros_like() if isinstance(given.type, DisconnectedType) else given
            for output, given in zip(outputs, cotangents, strict=True)
        ]
        data = inputs[len(self.dependence) :]
        return [*self.gradients(inputs, outputs, cotangents), *(DisconnectedType()() for _ in data)]


@register_funcify_default_op_cache_key(KernelOp)
def _compiled(op: KernelOp, **_: Any) -> tuple[Any, int]:
    kernel = op.kernel

    def call(*inputs: np.ndarray) -> Arrays:
        return kernel(*inputs)

    # PyTensor's disk cache cannot see inside a kernel, and would outlive a change to one, or to the
    # compiled functions that its module imports.
    loops = filter(is_jitted, vars(inspect.getmodule(type(op))).values())
    sources = sorted({Path(inspect.getfile(loop.py_func)) for loop in loops})
    return numba.njit(call), zlib.crc32(b"".join(path.read_bytes() for path in sources))
