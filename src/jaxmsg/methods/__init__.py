"""One folder for each family of methods."""
