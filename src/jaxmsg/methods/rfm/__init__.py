"""Relational forward models (Tacchetti et al. 2019)."""
