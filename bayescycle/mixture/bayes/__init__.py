"""The posterior of a mixture: its priors, PyMC graph, draws and pointwise log-likelihood."""
