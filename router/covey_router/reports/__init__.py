"""Statistics, metrics and experiments."""
