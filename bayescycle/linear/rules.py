"""Every threshold of the model of single genes, with its reason."""

FAILED_DEPTH, FAILED_COUNT = 0.1, 5.0
"""A library has failed if it has under this share of the median depth, and so few reads that the
typical gene expects under this count. Its logarithms are then mostly the pseudocount, which is a
bias that no weight removes."""

LOW_WEIGHT = 0.25
"""A sample with twice the usual noise, and so a quarter of the weight, is worth a look."""

WEIGHED_GENES = 3000
"""What all genes share, such as a sample's weight, is known well enough from this many."""

TREND_GENES = 100
"""Fewer genes cannot show how the variance changes with the mean."""

CONFOUNDED = 0.5
"""A column is confounded with what is tested if it can explain this share of a tested pattern,
which doubles the variance of that estimate."""

NOISE_VALUES = 150_000
"""The shares of the covariances are learned from this many values. With many samples, each gene
shows its own covariance plainly, so that a few hundred genes are enough."""

RARE_NOISE = 0.005
"""A covariance that fewer of the genes have is not worth fitting to all of them."""
