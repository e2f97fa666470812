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

# Where the posterior of a gene's own period may go, unless the user says

OWN_CYCLES, OWN_REACH = 2, 1.5
"""In one gene, a wave of fewer cycles can be slow noise: a far mode that chains cannot weigh.

So a period may be that long only within this factor of the gene's own estimate.
"""

# When a failed predictive check is a warning. Enough values show misses too small to do harm.

MISSED_CORRELATION, MISSED_KURTOSIS, MISSED_SHARE = 0.1, 1.0, 0.05
"""Smaller misses of a correlation, a kurtosis or a share of variance hardly move an interval."""

# The tests of a culture

COMMON_PERIOD_SHARES = (0.8, 0.2)
"""How `common_period` divides its level between T and σ. A gene says far more about its T."""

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

TIMES_THE_MEDIAN, SHARE_OF_STRONGEST = 2.0, 0.2
"""After a release nearly every gene moves a little, so a call must be twice the median gene's
amplitude. Where that gene cycles too, as in a table of chosen genes, a fifth of the strongest is
enough."""

NOISY_ROW = 3.0
"""A row with this many times the error of the best-measured fifth, such as an unexpressed probe,
does not count towards that median. Many such rows would hide the genes that were measured well."""

HARMONIC_OVERLAP, HARMONIC_DF = 0.5, 3
"""A second harmonic is fitted if the other columns can make at most half of it, so that it does not
blur the wave, and if it leaves this many residual degrees of freedom."""

# Which rhythm it is

SAMPLES_PER_CYCLE, REPEATED_CYCLES = 3, 1.5
"""Three times fix a cosine, and one and a half cycles show that it comes round again."""

DAILY = 1 / 6
"""Periods from 20 to 28 hours are circadian."""

FADING, EVIDENT_ERRORS = 0.25, 3.0
"""A wave fades if it loses a quarter of its amplitude during the experiment. That, or a period
other than a day, is evident once it is this many standard errors away."""

# Whether a search has found a cycle

SEARCHED_GENES, SEARCHED_VALUES = 10_000, 500_000
"""A cycle that this many genes of a larger table do not show is too rare to search for. With
over 50 samples each gene says more, so the limit is on the values."""

SIGNAL_TO_NOISE = 1.5
"""The prior standard deviation of a cycling gene's coefficients, in units of its noise."""

VOTERS = 200
"""Only the best genes vote on a wave, or the slow drifts of the majority would outvote them."""

SEARCH_MARKERS, POOLED_MARKERS = 100, 400
"""The most markers that a search picks in one environment, and in all. More would add little."""

STEADY_MARKER_VALUES = 10_000
"""With a known steady period no call rests on the markers' fit, so a large study keeps it small."""

LASTING_TIMES, TRANSIENT_SIGMA = 8, 0.5
"""A wave that spans fewer times only fits outliers, and one with a larger σ has no second peak."""

ODDS, EVIDENCE_PER_GENE = 20, 0.004
"""The Bayes factor must be 20 to 1 for each wave on offer. Its logarithm must also grow with the
genes, because the slightest fault in the model of noise adds up over them."""

GENES_PER_FACTOR = 20
"""It takes so many genes to learn each pattern of noise that they share."""

# A gene's own period

NOISE_BAND, NOISE_DF = 2.5, 8
"""Noise up to this multiple of a wave's frequency sets the intervals of its period and σ. The band
is widened until it has about so many degrees of freedom."""

# Changes between environments

SAME_WAVE = 0.15
"""Two cultures' waves that differ by this share of their size count as equal, since each is
measured against an estimated period and σ. It is a fortieth of a cycle, or a factor of 1.16 in
amplitude."""

LARGE_RATIO, LARGE_SHIFT = 3.0, 0.25
"""A gene has kept its cycle only if its intervals rule out this ratio, and this share of a
cycle."""

SHIFT_GENES, SHIFT_AGREEMENT = 3, 1 / 8
"""A shared shift needs three genes that cycle in both, half of them within this share of a
cycle."""
