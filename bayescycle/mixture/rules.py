"""Every threshold that decides a finding of the mixture, with its reason.

Numerical tolerances and limits on input stay where they are used.
"""

# --- Grouping by shape (estimation/preparing.py) ---

SHAPE_FLOOR = 0.1
"""The share of the median variance that is added to a gene's own before it is scaled. It holds back
only nearly constant genes. With more, weak responses stay small, and gather in a flat cluster."""

# --- Which families are tried (selection/candidates.py) ---

MOST_FREE_TIMES = 60
"""A longer series gets a spline as its most flexible mean: a mean for each time is mostly noise."""

MOST_OVERSHOOT = 4.0
"""A polynomial that can swing this many times further between the samples than at them is no curve
to show, however well it fits."""

MOST_UNSTRUCTURED_CELLS = 150
"""A free covariance over more pairs of environment and time takes too long to fit."""

GENES_PER_ENVIRONMENT_SERIAL = 10
"""Even AR(1) has a free covariance between the environments, which fewer genes cannot support."""

# --- How far the search goes (selection/choice.py) ---

MOST_CLUSTERS_SEARCHED = 40
"""More clusters than this are no longer a summary that anyone reads."""

MOST_CLUSTERS_PUBLISHED = 20
"""The range over which `paper()` lets BIC choose."""

LEAST_GENES_PER_CLUSTER = 5
"""On average. With fewer, a cluster's curve only follows the noise of its genes."""

PATIENCE = 3
"""The search goes this many clusters past the best, as one poor optimum should not end it."""

# --- The rule: no signal, distinct groups, or a cut (selection/choice.py) ---

SIGNAL_LEVEL = 0.01
"""Of the test that the genes hold more than noise. So rarely is pure noise cut into clusters."""

RESOLUTION = 0.01
"""A continuum is cut until one more cluster would explain less than this share of the variance."""

CUT_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16, 20, 24, 32, 40)
"""The numbers of clusters that a cut may have. Neighbouring numbers describe a continuum equally
well, so a slight change in the data would choose another, and move every boundary."""

CUT_DF = 10
"""The Student-t noise of a cut without replicates, so that a stray value claims no cluster."""

LEAST_SHARE_OF_CUT = 0.75
"""Groups that explain much less than a cut does, such as a few far ones around one that holds all
the variation, are not a description of the genes."""

ELBOW = 4
"""A number of clusters stands out if BIC would still choose it with this many times the least
penalty that does. Rings and lines of genes reach about 3."""

DEEP_DIP = 0.3
"""It stands out too if, between every two clusters, the density of genes falls to this share."""

# --- What counts as a dip (selection/separation.py) ---

DIP_LEAST_Z = 2.5
"""A dip in the count of genes between two clusters must exceed this many Poisson SDs, as the
emptiest of several windows is low by chance."""

DIP_TUBE_RADIUS = 2.0
"""Genes within about this many SDs of the line between two centres count towards its density, so
that other clusters do not fill the dip."""

# --- Notes on a fit (finding.py) ---

FEWEST_GENES = 2
"""A cluster with fewer expected genes is collapsed: it describes one gene, not a group."""

LEAST_SPACING = 0.1
"""A cluster within this many SDs of the noise from a larger one repeats it."""

LEAST_AGREEMENT = 0.6
"""If no independent start reaches this adjusted Rand index with the result, other clusterings may
fit about as well."""

# --- Genes that fit no cluster (tables.py) ---

OUTLIER_FDR = 0.05
"""Every gene's distance is tested against χ², so the rate is controlled over all of them."""

OUTLIER_MISFIT = 3.0
"""Heavy tails expect far genes, so an outlier must also lie this many times as far from its cluster
as the median gene does."""

OUTLIER_UNEXPLAINED = 0.5
"""Under heavy tails, its cluster must also leave this share of its squared distance from the mean
curve. That spares a gene that responds as its cluster does, only more strongly."""

# --- Standard errors (estimation/) ---

MOST_COVARIANCE_PARAMETERS = 60
"""A covariance with more is held at its estimate in the sandwich, where each costs two E-steps."""

LEAST_SHARE_REPLICATED = 0.5
"""Replicates measure a gene's noise if this share of the samples have one. A stray value in any
other sample goes unseen."""

FEWEST_NOISE_DF = 2
"""A variance of the samples on one degree of freedom is too uncertain to use."""

LEAST_RESIDUAL_SHARE = 0.25
"""Without replicates, residuals about the curves measure the samples' noise only if the curves
leave this share of the degrees of freedom. Otherwise the roughness of the means does."""

# --- The default tests (hypotheses/) ---

LEAST_SHARE_OF_TIMES = 0.5
"""This share of the compared times must be sampled on all sides, and replicated. Elsewhere a curve
is interpolated, and replicates cannot measure that error."""

MOST_FOLDS = 4
"""Of the replicates, in cross-fitting. Three quarters of them place genes about as well as all."""

FEWEST_RELABELLINGS = 20
"""With fewer distinct relabellings, no permutation test can reach p = 0.05."""

PERMUTATIONS = 4999
"""Enough that the smallest p-value, 0.0002, survives the correction over many clusters."""

F_TEST_SHARE = 0.1
"""The share of the level that goes to an F test, which finds a large difference at only one or two
times. The permutation test keeps the rest, as it assumes less."""

# --- The posterior (bayes/) ---

ANCHORS = 5
"""The genes that are held in each cluster. One alone could be a stray that a chain gives
up cheaply; many would take away the doubt about where the clusters meet."""
