"""Emotion labels: inferring, comparing and following them."""
