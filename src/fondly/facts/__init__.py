"""Durable facts about a person: stating, learning and replacing them."""
