"""What the search for a mode needs of a PyMC distribution that has no formula of ours."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from bayescycle.inference.sampling.compilation import uncompiled_mode


def support(distribution: Any) -> tuple[float, float]:
    """Return the lowest and the highest value, as PyMC's default transform reaches them."""
    with pm.Model(model=None) as model:
        variable = model.register_rv(distribution.owner.clone().outputs[distribution.index], "x")
    transform = model.rvs_to_transforms[variable]
    if transform is None:
        return -np.inf, np.inf
    if transform is pm.distributions.transforms.circular:
        return -np.pi, np.pi
    ends = [transform.backward(pt.constant(x), *variable.owner.inputs) for x in (-1e300, 1e300)]
    with np.errstate(over="ignore", invalid="ignore"):
        low, high = sorted(float(end.eval(mode=uncompiled_mode()).flat[0]) for end in ends)
    return low if low > -1e300 else -np.inf, high if high < 1e300 else np.inf


def density_and_derivative(distribution: Any) -> Callable[[Any], list[np.ndarray]]:
    """Return a function that gives the log density of each element, and its derivative."""
    x, lock = pt.vector(), threading.Lock()
    logp = pm.logp(distribution, x)
    derivative: Any = pytensor.grad(logp.sum(), x, disconnected_inputs="ignore")
    function = pytensor.function([x], [logp, derivative], mode=uncompiled_mode())

    def evaluate(values: Any) -> list[np.ndarray]:
        with lock, np.errstate(all="ignore"):
            outputs = function(np.ravel(values).astype(float))
        return [output.reshape(np.shape(values)) for output in outputs]

    return evaluate
