"""Deleting and forgetting, followed through everything that was derived from the words."""
