"""Parts of a model that our sampler may compute in a faster way.

The model holds the plain formula, so any sampler and any backend can use it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.graph import FunctionGraph


class _Shortcut(OpFromGraph):
    fast: Callable[..., Any]


def with_shortcut(exact: Callable[..., Any], fast: Callable[..., Any], *inputs: Any) -> Any:
    """Return `exact(*inputs)`, marked so that `take_shortcuts` puts `fast(*inputs)` in its place.

    Both return one tensor, or as many. Every variable that `exact` reads must be among the inputs.
    """
    tensors = [pt.as_tensor(value) for value in inputs]
    placeholders = [tensor.type() for tensor in tensors]
    op = _Shortcut(placeholders, _listed(exact(*placeholders)), inline=True, strict=True)
    op.fast = fast
    return op(*tensors)


def take_shortcuts(outputs: Sequence[Any]) -> list[Any]:
    """Return a copy of these graphs, with each marked part in its fast form."""
    graph = FunctionGraph(outputs=outputs, clone=True, copy_inputs=False)
    for node in graph.toposort():
        if isinstance(node.op, _Shortcut):
            pairs = zip(node.outputs, _listed(node.op.fast(*node.inputs)), strict=True)
            graph.replace_all(
                [(old, old.type.filter_variable(new)) for old, new in pairs], import_missing=True
            )
    return list(graph.outputs)


def _listed(outputs: Any) -> list[Any]:
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]
