"""Kernel tests between groups of samples, from the distances between them."""
