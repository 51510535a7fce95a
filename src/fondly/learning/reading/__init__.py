"""The prompts that read a conversation, and the checks on what a model proposes."""
