"""Pipelines, which call other actions and never view their results."""
