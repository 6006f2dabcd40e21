"""A sender learns to persuade a self-interested receiver (Lin et al., NeurIPS 2023)."""
