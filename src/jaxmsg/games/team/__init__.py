"""Games for n agents that act at once."""
