"""Sampling any PyMC model with nutpie, from near its initial point."""

import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import nutpie
import xarray as xr
from nutpie.compiled_pyfunc import from_pyfunc

from bayescycle.errors import InputError
from bayescycle.inference.sampling import compilation
from bayescycle.inference.sampling.coordinates import Coordinates, LogDensity, Stretch
from bayescycle.inference.sampling.draws import constant_data, labelled, log_prior, over_draws
from bayescycle.inference.sampling.variables import reusable
from bayescycle.inference.verdict import Verdict
from bayescycle.parallel import allowed_threads, one_blas_thread

# Each gradient holds the interpreter's lock for about this long, so more threads than fit into one
# gradient would only wait for each other. The draws do not depend on their number.
_SECONDS_PER_THREAD = 40e-6
# Most posteriors take long steps well. Only those in which some diverge pay for short ones.
_TARGET_ACCEPTS = (0.8, 0.95)
# A run of fewer draws is a trial, which was not meant to converge.
_FULL_RUN, _LENGTHENING = 4000, 4
# A normal posterior in white coordinates gives a fresh draw after a quarter of an orbit, which 2³
# steps cover in up to about 1,000 dimensions. NUTS would go on for twice as many, to the far side,
# where a draw's distance from the centre is much like the last one's.
_SHORT_DEPTH, MOST_DIMENSIONS_FOR_SHORT_PATHS = 3, 1000
_STATISTICS = ["diverging", "energy", "logp", "depth", "n_steps", "step_size", "maxdepth_reached"]

type Judged = tuple[xr.DataTree, Verdict]


@dataclass(frozen=True)
class Sampler:
    """The settings of the No-U-Turn sampler.

    It makes `thin` transitions for each draw. With `short_paths`, they end early. Given `earlier`,
    a run leaves its positions there under its seed, and the next with that seed learns from them.
    """

    draws: int
    tune: int
    chains: int
    target_accept: float | None
    backend: str = "numba"
    thin: int = 1
    short_paths: bool = False
    earlier: dict[int, np.ndarray] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        for name, least in [("draws", 10), ("tune", 10), ("chains", 1)]:
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise InputError(f"{name} must be a whole number from {least} up; got {value!r}.")
        if self.target_accept is not None and not 0 < self.target_accept < 1:
            raise InputError(f"target_accept must lie between 0 and 1; got {self.target_accept}.")
        if self.backend not in ("numba", "jax"):
            raise InputError(f'backend must be "numba" or "jax"; got {self.backend!r}.')

    def until_converged(
        self, draw: Callable[["Sampler"], Judged], *, affordable: bool, try_short: bool = False
    ) -> Judged:
        """Return the first of up to three runs that converges, or else the last.

        Each repeat moves further along the directions in which the run before it was slow. The
        third is also longer, and thinned, if that is `affordable`. With `try_short`, the first has
        short paths. Length is no cure for divergences, which are left for the verdict to report.
        """
        if self.draws * self.chains < _FULL_RUN:
            return draw(self)
        full = replace(self, earlier={})
        first = replace(full, short_paths=try_short and self.target_accept is None)
        for run in [first, full, *[replace(full, thin=_LENGTHENING)] * affordable]:
            idata, verdict = draw(run)
            if verdict.converged or (verdict.divergences and not run.short_paths):
                break
        return idata, verdict

    def run(
        self, model: Any, stretch: Stretch | Literal["curvature"] | None = None, *, seed: int
    ) -> xr.DataTree:
        """Return what `draw` does as ArviZ's groups, with `log_prior` and `constant_data`."""
        posterior, statistics = self.draw(model, stretch, seed=seed)
        groups = {"posterior": posterior, "sample_stats": statistics}
        groups |= {"log_prior": log_prior(model, posterior), "constant_data": constant_data(model)}
        return xr.DataTree.from_dict(groups)

    def draw(
        self, model: Any, stretch: Stretch | Literal["curvature"] | None = None, *, seed: int
    ) -> tuple[xr.Dataset, xr.Dataset]:
        """Return the draws of the free variables, and the sampler's statistics.

        Parameters
        ----------
        model : pymc.Model
            Chains start within 1 of its initial point, on the unconstrained scale.
        stretch : Stretch or "curvature", optional
            What correlates the unconstrained variables, flattened in the model's order.
            "curvature" climbs to the mode, and finds it from the Hessian there.
        seed : int
        """
        plain, units = reusable(model)
        names = [variable.name for variable in model.free_RVs]
        values = [plain.rvs_to_values[plain[name]] for name in names]
        evaluate = compilation.log_density(plain, self.backend, names)
        start = dict(zip(plain.free_RVs, plain.initial_point(0).values(), strict=True))
        coordinates = Coordinates([start[plain[n]] for n in names], [units[n] for n in names])
        if not np.isfinite(coordinates.log_density(evaluate)(np.zeros(len(coordinates)))[0]):
            raise InputError("The priors rule out the mode of the data. Widen them.")
        if stretch == "curvature":
            with one_blas_thread():
                coordinates = coordinates.whitened_at_mode(evaluate)
        elif stretch is not None:
            coordinates = coordinates.stretched(stretch)

        for_chain, size = partial(coordinates.log_density, evaluate), len(coordinates)
        if self.earlier and seed in self.earlier:
            learned = Coordinates.suited_to(self.earlier[seed])
            moved, statistics = self._chains(lambda: learned.log_density(for_chain()), size, seed)
            (positions,) = learned.variables(moved)
        else:
            positions, statistics = self._chains(for_chain, size, seed)
        if self.earlier is not None:
            self.earlier[seed] = positions
        draws = [
            part.reshape(self.chains, self.draws, *part.shape[1:])
            for part in coordinates.variables(positions)
        ]
        natural = plain.replace_rvs_by_values([plain[name] for name in names])
        constrained = dict(zip(names, natural, strict=True))
        posterior = labelled(model, over_draws(constrained, dict(zip(values, draws, strict=True))))
        return posterior, statistics

    def _chains(
        self, for_chain: Callable[[], LogDensity], size: int, seed: int
    ) -> tuple[np.ndarray, Any]:
        """Return the positions, with the chains end to end, and the sampler's statistics."""
        at_start = partial(for_chain(), np.zeros(size))
        with one_blas_thread():
            seconds = min(timeit.repeat(at_start, number=1, repeat=10))
        worthwhile = int(seconds / _SECONDS_PER_THREAD)
        cores = max(1, min(worthwhile, self.chains, allowed_threads()))
        target = from_pyfunc(
            size,
            for_chain,
            lambda *_: lambda position: {"position": position},
            [np.dtype(float)],
            [(size,)],
            ["position"],
            make_initial_point_fn=lambda s: np.random.default_rng(s).uniform(-1, 1, size),
        )
        paths: dict[str, Any] = {"maxdepth": _SHORT_DEPTH} if self.short_paths else {}
        for accept in [self.target_accept] if self.target_accept else _TARGET_ACCEPTS:
            # The chains are the threads. BLAS's own would only make them wait for one another.
            with one_blas_thread():
                trace = nutpie.sample(
                    target,
                    draws=self.draws * self.thin,
                    tune=self.tune,
                    chains=self.chains,
                    target_accept=accept,
                    seed=int(np.random.default_rng(seed).integers(2**63)),
                    cores=cores,
                    save_warmup=False,
                    progress_bar=sys.stderr.isatty(),
                    **paths,
                )
            positions = trace.posterior["position"].to_numpy()
            if positions.shape[1] < self.draws * self.thin or np.isnan(positions).any():
                # nutpie answers an interrupt with the draws so far, which are no result.
                raise KeyboardInterrupt
            if self.short_paths or not trace.sample_stats["diverging"].any():
                break
        statistics = trace.sample_stats.to_dataset()[_STATISTICS]
        kept = statistics.thin(draw=self.thin).assign_coords(draw=np.arange(self.draws))
        # A divergence counts even if its draw is not kept.
        diverged = statistics["diverging"].to_numpy().reshape(self.chains, self.draws, -1).any(-1)
        kept["diverging"] = kept["diverging"].copy(data=diverged)
        return positions[:, :: self.thin].reshape(-1, size), kept
