"""Hypotheses about a fit, and the bootstraps that test them."""
