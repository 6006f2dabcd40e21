"""Population referential games with action advising (Verma)."""
