"""Organisations, end users, keys and credit."""
