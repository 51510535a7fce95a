"""Importing history: ChatGPT's export, JSON Lines, CSV, and Fondly's own export."""
