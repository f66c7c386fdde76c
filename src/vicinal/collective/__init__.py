"""Estimators that fill in labels, on NumPy and Numba."""
