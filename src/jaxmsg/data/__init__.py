"""Labelled examples and graphs, read from files."""
