"""The priors, the PyMC model, its draws, and their pointwise likelihood."""
