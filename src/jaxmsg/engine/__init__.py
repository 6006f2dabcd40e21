"""Batches, compiles, places and saves any trainer. Knows no game and no method."""
