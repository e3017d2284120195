"""Simulated studies, modelled on a pilot table and its tree."""
