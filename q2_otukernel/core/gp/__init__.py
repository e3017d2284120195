"""Gaussian processes that predict a host trait from a community."""
