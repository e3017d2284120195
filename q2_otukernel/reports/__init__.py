"""Figures and pages. These modules import matplotlib: import them late."""
