"""The analysis of Liu et al. (2004), step by step, on a simulation of their HeLa culture.

Run it with `python models/liu_2004.py`. For your own culture, replace `data` and `markers`.
"""

import pandas as pd

import bayescycle as bc

known = bc.studies.hela_markers()
others = bc.studies.random_genes(2000)[known.columns]
data = bc.studies.simulate_culture(pd.concat([known, others]), time_unit="h").data
markers = known.index
# data = bc.read("expression.csv")

# Their Table 1: each marker by least squares, with a period and σ of its own.
separate = bc.RandomPeriods.paper("per_gene").fit(data.select(markers))
columns = ["gene", "amplitude", "period", "sigma", "phase", "intercept", "slope", "sse"]
print(separate.genes[columns].round(3).to_string(index=False))

# One period and σ for the culture, with sandwich intervals.
fit = bc.RandomPeriods.paper().fit(data.select(markers))
print(fit)

# Does the wave fade, and do the markers share a period? By the moving-block bootstrap.
tests = fit.all_tests(resamples=499)
print(tests[["test", "gene", "statistic", "p_value"]].round(3).to_string(index=False))

# The question of a common period by information criteria, with the default model of the noise.
periods = ("shared", "pooled", "per_gene")
print(bc.compare({name: bc.RandomPeriods(name).fit(data.select(markers)) for name in periods}))

# Every gene against 24 templates, at the paper's cut-off for the correlation.
genes = fit.screen(data, templates=bc.Templates(cutoff=0.6))
print(f"{genes['cycling'].sum()} of {len(genes):,} genes are selected.")
