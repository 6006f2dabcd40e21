"""CommNet (Sukhbaatar et al. 2016)."""
