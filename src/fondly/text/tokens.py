"""Counts tokens where no tokenizer is at hand."""


def estimate_tokens(text: str) -> int:
    """For sizing prompts and for providers that report no usage. It errs on the high side."""
    return (len(text.encode(errors="replace")) + 2) // 3
