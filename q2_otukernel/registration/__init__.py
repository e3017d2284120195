"""Signatures, help text, citations and usage examples, by topic."""
