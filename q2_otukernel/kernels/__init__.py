"""Similarities between features, and distances between samples."""
