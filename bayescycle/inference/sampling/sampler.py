"""Sampling a PyMC model with nutpie, from near its mode.

The compiled log density takes every datum and every length as an argument. So it is compiled once
for a kind of model, and serves other data of any size, in this process and, through PyTensor's
disk cache, in later ones.
"""

import sys
import timeit
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayescycle.errors import InputError
from bayescycle.inference.sampling.coordinates import Coordinates, LogDensity, Stretch
from bayescycle.parallel import allowed_threads

# Each gradient holds the interpreter's lock for about this long, so more threads than fit into one
# gradient would only wait for each other. The draws do not depend on their number.
_SECONDS_PER_THREAD = 40e-6
# Most posteriors take long steps well. Only those in which some diverge pay for short ones.
_TARGET_ACCEPTS = (0.8, 0.95)


@dataclass(frozen=True)
class Sampler:
    """The settings of the No-U-Turn sampler."""

    draws: int
    tune: int
    chains: int
    target_accept: float | None

    def __post_init__(self) -> None:
        for name, least in [("draws", 10), ("tune", 10), ("chains", 1)]:
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise InputError(f"{name} must be a whole number from {least} up; got {value!r}.")
        if self.target_accept is not None and not 0 < self.target_accept < 1:
            raise InputError(f"target_accept must lie between 0 and 1; got {self.target_accept}.")

    def run(
        self,
        model: Any,
        start: Mapping[str, Any],
        spread: Mapping[str, Any],
        stretch: Stretch,
        *,
        kind: Hashable,
        seed: int,
    ) -> Any:
        """Return a DataTree with the draws of the model's free variables, and sampler statistics.

        Parameters
        ----------
        model : pymc.Model
            Whatever differs between data sets must enter it through `pm.Data` or its dimensions.
        start : mapping
            Each free variable at or near the mode, in its own units.
        spread : mapping
            Rough posterior standard deviations on the unconstrained scale, 1 where not given.
            Chains start within about one of them from `start`.
        stretch : Stretch
            What correlates the free variables, once they are flattened in the model's order and
            divided by `spread`.
        kind : hashable
            Equal for two models only if their graphs are the same; they then share one compilation.
        seed : int
        """
        from arviz_base import from_dict

        if kind not in _COMPILED:
            if sys.stderr.isatty():
                print("Compiling the model; this is slow only the first time.", file=sys.stderr)
            _COMPILED[kind] = _CompiledModel(model)
        compiled = _COMPILED[kind]
        data = compiled.data_of(model)
        parts = compiled.unconstrain(*[np.asarray(start[n], float) for n in compiled.names], *data)
        scales = [spread.get(name, 1.0) for name in compiled.names]
        coordinates = Coordinates(parts, scales, stretch)
        for_chain = partial(coordinates.log_density, compiled.log_density, data)
        positions, statistics = self._chains(for_chain, len(coordinates), seed)
        draws = compiled.constrain(*coordinates.variables(positions), *data)
        tree = from_dict(
            {
                "posterior": {
                    name: values.reshape(self.chains, self.draws, *values.shape[1:])
                    for name, values in zip(compiled.names, draws, strict=True)
                }
            },
            coords={name: list(values) for name, values in model.coords.items() if values},
            dims={name: list(model.named_vars_to_dims.get(name, ())) for name in compiled.names},
        )
        tree["sample_stats"] = statistics
        return tree

    def _chains(
        self, for_chain: Callable[[], LogDensity], size: int, seed: int
    ) -> tuple[np.ndarray, Any]:
        """Return the positions, with the chains end to end, and the sampler's statistics."""
        import nutpie

        at_start = partial(for_chain(), np.zeros(size))
        if not np.isfinite(at_start()[0]):
            raise InputError("The priors rule out the mode of the data. Widen them.")
        worthwhile = int(min(timeit.repeat(at_start, number=1, repeat=10)) / _SECONDS_PER_THREAD)
        target = nutpie.compiled_pyfunc.from_pyfunc(
            size,
            for_chain,
            lambda *_: lambda position: {"position": position},
            [np.dtype(float)],
            [(size,)],
            ["position"],
            make_initial_point_fn=lambda s: np.random.default_rng(s).uniform(-1, 1, size),
        )
        for accept in [self.target_accept] if self.target_accept else _TARGET_ACCEPTS:
            trace = nutpie.sample(
                target,
                **vars(self) | {"target_accept": accept},
                seed=int(np.random.default_rng(seed).integers(2**63)),
                cores=max(1, min(worthwhile, self.chains, allowed_threads())),
                save_warmup=False,
                progress_bar=sys.stderr.isatty(),
            )
            positions = trace.posterior["position"].to_numpy().reshape(-1, size)
            if len(positions) < self.chains * self.draws or np.isnan(positions).any():
                # nutpie answers an interrupt with the draws so far, which are no result.
                raise KeyboardInterrupt
            if not trace.sample_stats["diverging"].any():
                break
        return positions, trace.sample_stats.to_dataset()[_STATISTICS]


_STATISTICS = ["diverging", "energy", "logp", "depth", "n_steps", "step_size", "maxdepth_reached"]

# The sampler cannot leave the supports or change a shape, so checks would only cost time.
_UNCHECKED = ["local_remove_check_parameter", "local_remove_all_assert"]
# The first two move what is computed once for a gene or a sample into the loops over all values.
# The last saves no time, and makes more kinds of loop to compile.
_HARMFUL = ["local_mul_canonizer", "local_greedy_distributor", "inplace_elemwise"]


class _CompiledModel:
    """A model's functions, with its data and its lengths turned into arguments."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.names = [variable.name for variable in model.free_RVs]
        self.values = [model.rvs_to_values[variable] for variable in model.free_RVs]
        self.shared = self._shared(model)

    @staticmethod
    def _shared(model: Any) -> list[Any]:
        from pytensor.compile import SharedVariable

        candidates = [*model.data_vars, *model.dim_lengths.values()]
        return [variable for variable in candidates if isinstance(variable, SharedVariable)]

    def data_of(self, model: Any) -> list[np.ndarray]:
        return [np.array(variable.get_value(), order="C") for variable in self._shared(model)]

    def _function(self, inputs: list[Any], outputs: list[Any], mode: Any) -> Any:
        import pytensor

        arguments = {variable: variable.type() for variable in self.shared}
        return pytensor.function(
            [*inputs, *arguments.values()],
            pytensor.graph.clone_replace(outputs, arguments),
            mode=mode,
            on_unused_input="ignore",
        )

    def _transformed(self, direction: str) -> tuple[list[Any], list[Any]]:
        inputs, outputs = [], []
        for variable, value in zip(self.model.free_RVs, self.values, strict=True):
            transform = self.model.rvs_to_transforms[variable]
            source = (variable if direction == "forward" else value).type()
            inputs.append(source)
            outputs.append(
                getattr(transform, direction)(source, *variable.owner.inputs)
                if transform
                else source.copy()
            )
        return inputs, outputs

    @cached_property
    def unconstrain(self) -> Any:
        return self._function(*self._transformed("forward"), uncompiled_mode())

    @cached_property
    def constrain(self) -> Any:
        import pytensor
        import pytensor.tensor as pt

        inputs, outputs = self._transformed("backward")
        batches = {value: pt.tensor(shape=(None, *value.type.shape)) for value in inputs}
        outputs = pytensor.graph.vectorize_graph(outputs, batches)
        return self._function(list(batches.values()), outputs, uncompiled_mode())

    @cached_property
    def log_density(self) -> Any:
        import pytensor

        rewrites = ["canonicalize", "stabilize", *_UNCHECKED]
        value: Any = pytensor.graph.rewrite_graph(self.model.logp(), rewrites, exclude=_HARMFUL)
        derivatives: Any = pytensor.grad(value, self.values)
        mode = pytensor.compile.get_mode("NUMBA").including(*_UNCHECKED).excluding(*_HARMFUL)
        # With fast maths, fresh code rounds unlike its cached copy, so a seed would not repeat.
        with pytensor.config.change_flags(numba__fastmath=False):
            function = self._function(self.values, [value, *derivatives], mode).vm.jit_fn
        # Chains are threads, and run side by side only without the interpreter's lock.
        function.targetoptions |= {"nogil": True, "no_cfunc_wrapper": True}
        return function


_COMPILED: dict[Hashable, _CompiledModel] = {}


def uncompiled_mode() -> Any:
    """Return the PyTensor mode for graphs that run too few times to repay a compiler."""
    from pytensor.compile import Mode

    return Mode(linker="py", optimizer="minimum_compile")
