"""Labelled examples, read from files."""
