"""A person's memories in this process's memory."""
