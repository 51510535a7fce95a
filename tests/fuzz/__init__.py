"""Seeded bad input. FUZZ_FACTOR=20 in the environment runs twenty times as many examples."""
