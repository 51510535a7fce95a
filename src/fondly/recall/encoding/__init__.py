"""Turns text into the vectors and keywords that are stored and compared."""
