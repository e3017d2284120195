"""Lineages, and the k-mer classifiers that assign them."""
