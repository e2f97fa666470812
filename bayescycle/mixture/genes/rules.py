"""Every threshold that decides a finding about single genes, with its reason."""

LEAST_REPLICATION = 0.25
"""Degrees of freedom between replicates, for each mean. With fewer, the noise of a few samples
would stand for all, and the scatter about a smooth curve is the better measure."""

FEWEST_SMOOTH_TIMES = 5
"""A curve that can rise and fall takes three coefficients, and this leaves two times for noise."""

MOST_FREE_TIMES = 24
"""A longer series gets a smooth curve, since a test of so many means is mostly one of noise."""

MOST_COEFFICIENTS = 10
"""Of a smooth curve: enough for four peaks."""

LEAST_SHARED_TIMES = 0.5
"""Where two environments overlap in time, this share of their times must be the same. Otherwise
most samples can be compared only through a smooth curve."""

NOISY_SAMPLE = 2.0
"""A sample loses weight only beyond this multiple of the median variance. A few replicates can
agree by chance, and weights that followed that would make their mean look too precise."""

MOST_GAP_VARIANCE = 10.0
"""Where a gene's gaps multiply the usual variance by more, its curve is extrapolated, and is not
reported as an effect."""

MOST_GROUPS, LEAST_GENES_PER_GROUP = 12, 10
"""The groups of difference must fit on a page, and be large enough, on average, for enrichment."""

MOST_JOINED_GENES = 4000
"""The groups are made of so many of the best genes, and the rest join the nearest. The cost of
Ward's method grows with the square of this number."""

STRONG = 3.0
"""The strength beyond which shape counts more than size: a twofold difference with an error of
about 0.1. Without such a limit, a regulon's few strongest targets would form a group apart."""

LEAST_GAIN = 0.005
"""One more group must explain this share of the squared differences."""

DIVERGED_ERRORS, DIVERGED_SHARE = 2.0, 0.5
"""A group has diverged once its mean difference is this many of its typical gene's standard errors,
or this share of its peak, which weak groups reach first."""
