"""The analysis of Wang et al. (2012), step by step, on a simulation of their vein grafts.

Run it with `python models/wang_2012.py`. For your own experiment, replace `data`.
"""

import bayescycle as bc

data = bc.studies.simulate_paper_study().data
# data = bc.read("expression.csv", samples="samples.csv")

# Legendre curves and a separable AR(1) covariance. BIC chooses the clusters and the order.
fit = bc.EnvironmentMixture.paper(clusters=range(5, 11), order=[2, 3]).fit(data)
print(fit)
print(fit.selection.pivot_table("bic", "clusters", "mean", aggfunc="min").round())
print(fit.clusters[["cluster", "proportion", "se", "genes"]].round(3).to_string(index=False))

# Their test (10), by the likelihood ratio: does a cluster's curve depend on the environment?
# It counts genes as replicates, so on real data prefer the default of `EnvironmentMixture()`.
tests = fit.test_environment()
print(tests[["cluster", "effect", "statistic", "df", "p_value"]].round(3).to_string(index=False))

# Their test (9), for every pair of clusters: how many distinct curves has each environment?
print(fit.patterns().to_string(index=False))

# The same model in PyMC. For a posterior, call `fit.sample()`. Or extend this model, sample it with
# `pm.sample`, and give the draws to `fit.from_trace`.
print(fit.build().str_repr())
