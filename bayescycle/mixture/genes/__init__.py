"""Tests of single genes, and the groups of the genes that differ between environments."""
