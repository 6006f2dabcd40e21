"""Rules only, each written for one episode."""
