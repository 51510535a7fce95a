"""Fondly: agents that remember the people they talk to."""
