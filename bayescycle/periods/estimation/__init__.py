"""Least squares, the mode and the sandwich of one environment at a time."""
