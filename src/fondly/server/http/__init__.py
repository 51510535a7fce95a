"""What every route shares: keys, limits, bodies and errors."""
