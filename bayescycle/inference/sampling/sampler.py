"""Running nutpie on a `Target`, and again if the chains fall short."""

import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import nutpie
import xarray as xr
from nutpie.compiled_pyfunc import from_pyfunc

from bayescycle.errors import InputError
from bayescycle.inference.sampling.coordinates import Coordinates, LogDensity
from bayescycle.inference.sampling.folding import Folded, modes_under
from bayescycle.inference.sampling.target import Target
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
_SHORT_DEPTH, _MOST_DIMENSIONS_FOR_SHORT_PATHS = 3, 1000
_STATISTICS = ["diverging", "energy", "logp", "depth", "n_steps", "step_size", "maxdepth_reached"]

type Run = tuple[np.ndarray, xr.Dataset]
type Judged = tuple[xr.DataTree, Verdict]


@dataclass(frozen=True)
class Sampler:
    """The settings of the No-U-Turn sampler.

    It makes `thin` transitions for each draw. With `short_paths`, they end early.
    """

    draws: int
    tune: int
    chains: int
    target_accept: float | None
    backend: str = "numba"
    thin: int = 1
    short_paths: bool = False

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
        self,
        target: Target,
        judge: Callable[[xr.Dataset, xr.Dataset], Judged],
        *,
        seed: int,
        affordable: bool,
        normal_modes: bool = False,
    ) -> Judged:
        """Return `judge(draws, statistics)` of the first run that converges, or else of the third.

        Each repeat learns from the run before it. The third is also longer, and thinned, if that is
        `affordable`. Length is no cure for divergences, which are left for the verdict to report.

        `normal_modes` says that the target is nearly a standard normal about each of its modes.
        Then the first run has short paths, and a repeat folds any modes that were visited.
        """
        runs, positions = [self], None
        if self.draws * self.chains >= _FULL_RUN:
            short = normal_modes and len(target) <= _MOST_DIMENSIONS_FOR_SHORT_PATHS
            runs = [replace(self, short_paths=short and self.target_accept is None), self]
            runs += [replace(self, thin=_LENGTHENING)] * affordable
        for run in runs:
            if positions is None:
                positions, statistics = run.run(target, seed)
            else:
                positions, statistics = run.repeat(target, positions, seed, fold=normal_modes)
            idata, verdict = judge(target.draws(positions), statistics)
            if verdict.converged or (verdict.divergences and not run.short_paths):
                break
        return idata, verdict

    def run(self, target: Target, seed: int) -> Run:
        """Return positions as (chain, draw, coordinates), and the sampler's statistics."""
        return self._chains(target.log_density, len(target), seed)

    def repeat(self, target: Target, earlier: np.ndarray, seed: int, *, fold: bool = False) -> Run:
        """Run again, moving further along the directions in which `earlier` positions were wide.

        With `fold`, the modes that they visited are first laid over one another. The statistics
        are then those of the folded density.
        """
        draws, folded = np.concatenate(earlier), None
        if fold:
            with one_blas_thread():
                modes = modes_under(target.log_density(), draws)
                folded = Folded(target.log_density, modes) if len(modes) > 1 else None
        learned = Coordinates.suited_to(folded.fold(draws) if folded else draws)
        for_chain = folded.log_density if folded else target.log_density
        moved, statistics = self._chains(
            lambda: learned.log_density(for_chain()), len(target), seed
        )
        (draws,) = learned.variables(np.concatenate(moved))
        if folded:
            draws = folded.unfold(draws, np.random.default_rng([seed, 1]))
        return draws.reshape(moved.shape), statistics

    def _chains(self, for_chain: Callable[[], LogDensity], size: int, seed: int) -> Run:
        """Start each chain within 1 of the origin."""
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
        return positions[:, :: self.thin], kept
