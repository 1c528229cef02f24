"""What every other package shares: settings, types, errors and the run context."""
