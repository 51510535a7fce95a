"""Scores memories against a query."""
