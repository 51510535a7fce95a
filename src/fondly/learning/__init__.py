"""Has a model read conversations, to learn facts and write summaries."""
