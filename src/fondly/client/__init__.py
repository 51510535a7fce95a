"""The library's methods, carried out by a server."""
