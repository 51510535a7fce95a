"""Finding the right memory: encoding, the per-person index, ranking and the token budget."""
