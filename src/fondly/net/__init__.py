"""Requests to addresses that users and agents choose, and the reading of linked pages."""
