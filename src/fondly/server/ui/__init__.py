"""The web app and the browser client."""
