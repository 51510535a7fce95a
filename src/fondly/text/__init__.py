"""Work on plain text that several features share."""
