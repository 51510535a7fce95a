"""The streaming socket."""
