"""What trained agents have learned, as tables and diagrams. Only this code may know a concrete game."""
