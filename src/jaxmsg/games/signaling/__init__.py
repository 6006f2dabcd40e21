"""Markov signaling games: their interface, contract, adapters and built-in games."""
