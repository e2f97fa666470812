"""Extending the random-periods model with PyMC terms of your own.

The model says that cells' periods are lognormal, with median `period` and log-SD `sigma`. If single
cells were also followed under a microscope, their cycle lengths measure those two directly. This
adds them to the likelihood, and derives the delay between two genes' peaks.

Run it with `python models/tracked_cells.py`. For your own culture, replace `data` and `lengths`.
"""

import arviz as az
import numpy as np
import pymc as pm

import bayescycle as bc

# A short experiment, too brief for the expression alone to say much about σ.
culture = bc.studies.simulate_culture(period=14.4, sigma=0.08, times=range(25), time_unit="h")
data = culture.data.select(["CDC6", "PCNA", "TOP2A", "PLK"])
lengths = np.random.default_rng(0).lognormal(np.log(14.4), 0.08, size=40)
# data = bc.read("expression.csv").select(markers)

specification = bc.RandomPeriods(shared_noise=False)
with specification.build(data) as model:
    period, sigma, phase = model["period"], model["sigma"], model["phase"]
    pm.LogNormal("cycle_length", pm.math.log(period), sigma, observed=lengths)

    # A larger phase peaks earlier.
    first, second = (model.coords["gene"].index(gene) for gene in ("PCNA", "PLK"))
    pm.Deterministic("delay", period * ((phase[first] - phase[second]) / (2 * np.pi) % 1))

    idata = pm.sample(chains=2, random_seed=0)

# These draws get the same tables, verdict and checks as those of `sample`.
posterior = specification.from_trace(data, idata)

print("Expression alone:")
print(specification.fit(data).summary().loc[["period", "sigma"]].round(3))
print("With the tracked cells:")
print(posterior)
print(az.summary(posterior.idata, var_names="delay", ci_prob=0.95, round_to=3).to_string())
