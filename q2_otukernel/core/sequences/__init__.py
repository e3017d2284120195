"""Encoding, k-mers and strand, shared by every method."""
