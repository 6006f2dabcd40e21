"""Relational forward models (Tacchetti et al. 2019), and the teams that they predict or help."""
