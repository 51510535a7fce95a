"""A person's history as dated episodes. Only what a model writes about them is stored."""
