"""Fitting one mixture: its likelihood, starts, EM, mode and standard errors."""
