"""Semantic types, their formats and transformers, and other tools' files."""
