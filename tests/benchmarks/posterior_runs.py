"""One side of a row of `bench_posteriors.py`, in a process of its own. It prints JSON.

But for `textbook`, it uses only calls that the previous release has too, and so runs under either.
"""

import json
import sys
import time
import warnings

import arviz as az
import numpy as np
import nutpie
import pymc  # noqa: F401  (so that importing it is not timed as compiling)

import bayescycle as bc

MODELS = {
    "culture": bc.RandomPeriods(),
    "paper mixture": bc.EnvironmentMixture.paper(8),
    "mixture": bc.EnvironmentMixture(),
}
# What every side draws, and what the answers are compared by.
SCORED = {
    "culture": ["period", "sigma", "correlation", "slope", "noise"],
    "paper mixture": ["proportion", "coefficient", "noise_scale", "pattern"],
}
CHAINS, DRAWS = 4, 1000


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def scores(job, idata):
    draws = idata.posterior.to_dataset()[SCORED[job]]
    compared = draws[SCORED[job][0]].to_numpy().reshape(CHAINS * DRAWS, -1)
    return {
        "ess": min(float(ess.min()) for ess in az.ess(draws).values()),
        "means": np.sort(compared.mean(axis=0)).tolist(),
        "sd": compared.std(axis=0)[compared.mean(axis=0).argsort()].tolist(),
    }


def package(job, data):
    """Time a first `sample` that is too short to cost anything but compiling, then a whole one."""
    fit = MODELS[job].fit(data)

    def sample(**settings):
        return fit.model.sample(data, **settings) if job == "culture" else fit.sample(**settings)

    found = {"compiling": timed(lambda: sample(draws=10, tune=10, chains=1))[1]}
    if job in SCORED:
        posterior, found["seconds"] = timed(lambda: sample(draws=DRAWS, chains=CHAINS))
        found |= scores(job, posterior.idata)
    return found


def textbook(job, data):
    from bayescycle.parallel import allowed_threads
    from tests.benchmarks.textbook_models import textbook_culture, textbook_mixture

    write = textbook_culture if job == "culture" else textbook_mixture
    model, start = write(MODELS[job].fit(data))
    start = {variable.name: start[variable.name] for variable in model.free_RVs}
    # nutpie cannot start where the gradient is zero, so one harmless variable is moved.
    moved = {model["loading" if job == "culture" else "pattern"]}
    compiled = nutpie.compile_pymc_model(model, initial_points=start, jitter_rvs=moved)
    settings = {"draws": DRAWS, "chains": CHAINS, "seed": 0, "progress_bar": False}
    trace, seconds = timed(lambda: nutpie.sample(compiled, cores=allowed_threads(), **settings))
    return {"seconds": seconds} | scores(job, trace)


if __name__ == "__main__":
    side, job, table, sheet = sys.argv[1:]
    warnings.simplefilter("ignore")
    run = {"package": package, "textbook": textbook}[side]
    print(json.dumps(run(job, bc.read(table, samples=sheet))))
