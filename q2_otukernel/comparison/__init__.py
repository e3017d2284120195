"""Tests between groups of samples."""
