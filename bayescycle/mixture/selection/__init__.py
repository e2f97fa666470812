"""Choosing the number of clusters and the families, and telling groups from a continuum."""
