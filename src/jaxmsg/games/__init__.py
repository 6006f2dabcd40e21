"""The games' rules. Each is written for a single episode, and trainers do the batching."""
