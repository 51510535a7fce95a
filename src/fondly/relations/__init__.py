"""How an agent stands with a person."""
