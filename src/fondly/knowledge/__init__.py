"""What an agent can look up: documents, cut into passages."""
