"""The model of single genes: one regression of all genes on the columns of a design."""
