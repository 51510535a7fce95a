"""What an agent is and how it is configured."""
