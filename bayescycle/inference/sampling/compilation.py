"""Turning a PyMC model's log density into a function that chains can share.

This is the one module that leans on how PyTensor and Numba work inside: it extends PyTensor's Numba
linker, and names rewrites. `pyproject.toml` bounds their versions, and
`tests/inference/sampling/test_compilation.py` fails if either assumption stops holding.

Every shared variable is an argument of the compiled function. So a kind of model is compiled once,
and serves data of any size, in this process and, through PyTensor's disk cache, in later ones.
"""

import inspect
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, cast

import numba
import numpy as np
import pytensor
from pytensor.compile import Mode, SharedVariable, get_mode
from pytensor.graph import ancestors, clone_replace, rewrite_graph
from pytensor.graph.basic import equal_computations
from pytensor.link.numba import NumbaLinker
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

from bayescycle.errors import InputError
from bayescycle.inference.sampling.shortcuts import take_shortcuts

# The sampler cannot leave the supports or change a shape, so checks would only cost time.
UNCHECKED = ("local_remove_check_parameter", "local_remove_all_assert")
# The first two move what is computed once for a gene or a sample into the loops over all values.
# The last saves no time, and makes more kinds of loop to compile.
HARMFUL = ("local_mul_canonizer", "local_greedy_distributor", "inplace_elemwise")


def uncompiled_mode() -> Mode:
    """Return the PyTensor mode for graphs that run too few times to repay a compiler."""
    return Mode(linker="py", optimizer="minimum_compile")


def log_density(
    model: Any, backend: str = "numba", names: Sequence[str] = ()
) -> Callable[..., Sequence[np.ndarray]]:
    """Return f(*values) -> (log density, *gradients), which threads may call side by side.

    The values are the unconstrained ones of all the free variables, in the order of `names` or
    else of the model.
    """
    names = names or [variable.name for variable in model.free_RVs]
    if backend == "jax":
        return _for_jax(model, names)
    values = [model.rvs_to_values[model[name]] for name in names]
    (logp,) = take_shortcuts([model.logp()])
    shared = [variable for variable in ancestors([logp]) if isinstance(variable, SharedVariable)]
    arguments: Any = {variable: variable.type() for variable in shared}
    graph = _Graph(values, list(arguments.values()), clone_replace(logp, arguments))
    function = next((known for other, known in _COMPILED if graph.equals(other)), None)
    if function is None:
        if sys.stderr.isatty():
            print("Compiling the model; this is slow only the first time.", file=sys.stderr)
        function = _for_numba(graph)
        _COMPILED.append((graph, function))
    data = [np.array(variable.get_value(), order="C") for variable in shared]
    return lambda *point: function(*point, *data)


class _Graph(NamedTuple):
    values: list[Any]
    data: list[Any]
    logp: Any

    def equals(self, other: "_Graph") -> bool:
        """Whether both do the same operations, with the same constants, to their arguments."""
        inputs = [[*graph.values, *graph.data] for graph in (self, other)]
        # Compiled code relies on any length that a type fixes, which `equal_computations` ignores.
        ours, theirs = ([variable.type for variable in each] for each in inputs)
        alike = ours == theirs and len(self.values) == len(other.values)
        return alike and bool(equal_computations([self.logp], [other.logp], *inputs))

    def with_gradient(self) -> list[Any]:
        logp: Any = rewrite_graph(
            self.logp, ["canonicalize", "stabilize", *UNCHECKED], exclude=HARMFUL, clone=True
        )
        gradients: Any = pytensor.grad(logp, self.values)
        return [logp, *gradients]


_COMPILED: list[tuple[_Graph, Callable[..., Any]]] = []


class _UnlockingLinker(NumbaLinker):
    """Compiles a graph to run without the interpreter's lock, since chains are threads.

    A PyTensor function keeps its arguments in storage that threads would share, so the compiled
    function itself is left in `latest`.
    """

    latest: ClassVar = threading.local()

    def fgraph_convert(self, fgraph: Any, *_: Any, **options: Any) -> Any:
        # PyTensor would cache a wrapper of the graph, for which LLVM compiles it all again.
        jitted, key = numba_funcify_and_cache_key(fgraph, **options)
        plain = cast(Any, jitted).py_func
        source = inspect.getsource(plain), plain.__name__, plain.__globals__
        return compile_numba_function_src(*source, cache_key=key and f"{key}_unlocked"), key

    def jit_compile(self, fn: Any) -> Any:
        function, key = fn
        cache = key is not None and pytensor.config.numba__cache
        self.latest.function = numba.njit(function, nogil=True, cache=cache)
        return self.latest.function


def _for_numba(graph: _Graph) -> Callable[..., Any]:
    rewrites = get_mode("NUMBA").including(*UNCHECKED).excluding(*HARMFUL).provided_optimizer
    # With fast maths, fresh code rounds unlike its cached copy, so a seed would not repeat.
    with pytensor.config.change_flags(numba__fastmath=False):
        pytensor.function(
            [*graph.values, *graph.data],
            graph.with_gradient(),
            mode=Mode(_UnlockingLinker(), rewrites),
            on_unused_input="ignore",
        )
    return vars(_UnlockingLinker.latest).pop("function")


def _for_jax(model: Any, names: Sequence[str]) -> Callable[..., Any]:
    """JAX needs every length in advance, so the data are constants and nothing is reused."""
    from importlib.util import find_spec

    from pymc.model.transform.optimization import freeze_dims_and_data

    if find_spec("jax") is None:
        raise InputError('backend="jax" needs JAX: pip install "bayescycle[jax]".')
    model = freeze_dims_and_data(model)
    values = [model.rvs_to_values[model[name]] for name in names]
    outputs = _Graph(values, [], model.logp()).with_gradient()
    function, lock = pytensor.function(values, outputs, mode="JAX"), threading.Lock()

    def evaluate(*point: np.ndarray) -> list[np.ndarray]:
        with lock:
            return [np.asarray(output) for output in function(*point)]

    return evaluate
