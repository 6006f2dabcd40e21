"""What every method for n-agent games shares."""
