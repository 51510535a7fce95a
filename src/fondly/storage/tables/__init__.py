"""The schema, a module a feature."""
