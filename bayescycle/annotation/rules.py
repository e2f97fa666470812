"""Every threshold that decides a finding of enrichment, with its reason."""

# One or two genes are no theme, and testing such sets would only raise the others' q-values.
SMALLEST_SET = 3
# The approximate p-value for peaks is checked against permutations from this many genes up.
FEWEST_PEAKS = 5
# Sets and data that have under this share of the shorter list's genes in common are of different
# species or kinds of identifier: a few names coincide even then.
LEAST_MATCHED = 0.05
# Two sets tell the same story if this share of the genes that either has in a group is in both.
SIMILAR = 0.5
# Sets are folded only into this many of a group's best. Nobody reads further, and comparing all
# pairs would take quadratic time.
MOST_LEADERS = 1000
# Other species use some of the same symbols for other genes: plants have CRY1 and PER1. So a list
# of core genes applies only if this share of it, or of a shorter table, is matched.
LEAST_CORE_GENES = 0.4
