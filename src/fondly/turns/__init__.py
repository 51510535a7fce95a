"""One reply, as a stream of events."""
