"""Chat models behind an HTTP API: OpenAI, Anthropic, Ollama and any Chat Completions server."""
