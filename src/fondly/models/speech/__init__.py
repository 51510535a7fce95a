"""Back ends that turn text into audio, and audio into text."""
