"""Benchmarks beside the peers: ``python -m benchmarks --help``."""
