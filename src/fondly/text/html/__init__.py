"""HTML as Markdown: what a reader would see of it, with its meaning kept."""
