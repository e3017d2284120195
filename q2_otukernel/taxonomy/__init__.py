"""Taxonomic classifiers: training, naming reads and cross-validation."""
