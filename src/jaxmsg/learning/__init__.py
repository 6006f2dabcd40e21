"""Small parts that every method family shares."""
