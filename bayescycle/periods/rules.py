"""Every threshold that decides a finding of the random-periods model, with its reason."""

# What a fit accepts

MIN_TIMES = 6
"""A curve has six parameters, so it needs as many distinct times."""

MIN_STEADY_TIMES = 4
"""A steady rhythm of known period has three parameters. A fourth time shows whether they fit."""

MAX_SIGMA = 1.5
"""Beyond this σ the wave is gone within its first cycle. Liu et al. report up to 1.1."""

MAX_CYCLES = 2000
"""More cycles than this since time 0 mean that the times or the period are in the wrong unit."""

MAX_MARKERS = 500
"""More genes than this are a genome, and not a list of markers."""

# When a series gets a flexible baseline

LONG_SERIES_TIMES, LONG_SERIES_CYCLES = 60, 3
"""With fewer times a spline costs too much, and with fewer cycles it competes with the wave."""

MAX_BASELINE_PIECES = 20
"""A baseline is slow. More pieces would only follow the noise, and slow the fit."""

CURVED_BASELINE_SHARE = 0.5
"""A slow wave is a baseline if a spline and a faster wave leave this share of what it leaves."""

# Which noise a fit models

FACTOR_GENES, WOBBLE_GENES = 3, 6
"""With fewer genes, each kind of shared noise cannot be told from the genes' own."""

FACTOR_SAMPLES = 24
"""With fewer samples, a loading for each gene adds more error than it removes."""

# When a fit carries a caution

CHANCE_OF_WAVES = 0.01
"""Markers whose waves noise would match more often than this may not cycle."""

RIVAL_ERRORS = 2.5
"""A rival period counts if it beats the periods this many standard errors from the estimate."""

# The published procedure

PAPER_MARKERS = 100
"""The paper has no search, so it takes a table this small to be the markers."""

PAPER_FDR = 0.01
"""The share of false positives that Liu et al. accept among the selected genes."""

DISTORTED_RANGES = 3
"""Liu et al. refit a gene whose two fits lie this many interquartile ranges beyond the median."""

# The default screen

FDR = 0.05
"""The customary false discovery rate."""
