"""Simulated studies, and the power of a planned one."""
