"""Free variables that know where their posterior lies, so that any sampler starts there.

Both of our posteriors have many modes. PyMC's own `initval` would bar a model from
`compute_log_likelihood`, `do` and `observe`, and its samplers move each start by up to 1.
"""

import copy
from functools import cache
from typing import Any, cast

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.transforms import Chain, Transform
from pymc.model.fgraph import fgraph_from_model, model_from_fgraph
from pytensor.graph import Constant, ancestors


def add_variable(name: str, distribution: Any, start: Any, spread: Any, dims: Any) -> Any:
    """Add a distribution to the current model, as a free variable.

    Parameters
    ----------
    start : array or None
        Its initial point, in its own units.
    spread : array or None
        Its rough posterior SD on the unconstrained scale. This becomes the unit of that scale.
    """
    model = pm.modelcontext(None)
    if start is not None:
        node = distribution.owner
        op, kind = copy.copy(node.op), cast(Any, type(node.op))
        op.__class__, op.start = _with_start(kind), np.asarray(start, float)
        distribution = op.make_node(*node.inputs).outputs[distribution.index]
    options = {}
    if spread is not None:
        options["transform"] = _InUnits(np.array(spread, float))
    return model.register_rv(distribution, name, dims=dims, **options)


def reusable(model: Any) -> tuple[Any, dict[str, Any]]:
    """Return a copy of a model whose graph serves other data too, and each free variable's unit.

    The units are taken out of the transforms. The priors' numbers, and other constants that have a
    name, become shared variables.
    """
    graph, _ = fgraph_from_model(model)
    numbers = [x for x in ancestors(graph.outputs) if isinstance(x, Constant) and x.name]
    graph.replace_all(
        [(x, pytensor.shared(x.data)) for x in numbers if x.type == pt.dscalar], import_missing=True
    )
    plain, units = model_from_fgraph(graph, mutate_fgraph=True), {}
    for variable in plain.free_RVs:
        transform = plain.rvs_to_transforms[variable]
        *inner, last = transform.transform_list if isinstance(transform, Chain) else [transform]
        if isinstance(last, _InUnits):
            # The value is made anew, since the units fixed its shape.
            del plain.values_to_rvs[plain.rvs_to_values[variable]]
            rest = inner[0] if inner else None
            plain.create_value_var(variable, default_transform=None, transform=rest)
        units[variable.name] = last.unit if isinstance(last, _InUnits) else 1.0
    return plain, units


@cache
def _with_start(kind: type) -> type:
    """Return a subclass of a distribution's operation, whose support point is its `start`."""
    started = type(kind.__name__, (kind,), {"__module__": __name__})

    class _Registration(pm.Distribution):
        rv_type = started

        def support_point(rv: Any, *_: Any) -> Any:
            return pt.broadcast_to(rv.owner.op.start, rv.shape)

    return started


class _InUnits(Transform):
    """The value is measured in multiples of `unit`."""

    name, ndim_supp = "scaled", 0

    def __init__(self, unit: Any) -> None:
        self.unit = unit

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value / self.unit

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value * self.unit

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value) + pt.log(self.unit)
