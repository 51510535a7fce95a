"""Requests to addresses that customers and their users choose."""
