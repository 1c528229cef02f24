"""Running one task: its claim, lease, journal and context."""
