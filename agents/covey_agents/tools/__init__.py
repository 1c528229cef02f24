"""Tools, and the allowlist that gives an agent its own."""
